#include "learning/centred.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "kernels/cpu/weighted_rows.hpp"

namespace fewsense {
namespace {

// A tile stays in a core's cache between being read and being used.
constexpr Index tile_cells = 65536;
constexpr double largest_spread = 1e30;

Index tile_width(Index cols) { return std::clamp<Index>(cols / 8 / 16 * 16, 64, 1024); }

/// Calls visit(first_row, first_col, tile) with room for each tile. Threads take separate columns,
/// and finish a band of rows before the next, so that a mapped file is read from front to back.
template <class T, class Visit>
void for_tiles_by_column(const Data& data, const Context& context, Visit visit) {
  const Index width = tile_width(data.cols());
  const Index height = std::min(data.rows(), 2 * tile_cells / width * 4 / Index(sizeof(T)));
  const Index band = height * std::max<Index>(1, (Index(1) << 26) / (height * data.cols()));
  for (Index top = 0; top < data.rows(); top += band) {
    const Index bottom = std::min(data.rows(), top + band);
    parallel_blocks(context, data.cols(), width, [&](Index left, Index right) {
      const auto room = std::make_unique_for_overwrite<T[]>(height * width);
      for (Index row = top; row < bottom; row += height) {
        visit(row, left, MatrixView<T>{room.get(), std::min(height, bottom - row), right - left});
      }
    });
  }
}

/// Adds to each column's sums the tile's cells less its origin, and their squares.
void add_powers(MatrixView<const double> tile, const double* origins, double* __restrict sums,
                double* __restrict squares) {
  Index i = 0;
  for (; i + 4 <= tile.rows; i += 4) {
    for (Index j = 0; j < tile.cols; ++j) {
      const double a = tile(i, j) - origins[j];
      const double b = tile(i + 1, j) - origins[j];
      const double c = tile(i + 2, j) - origins[j];
      const double d = tile(i + 3, j) - origins[j];
      sums[j] += a + b + (c + d);
      squares[j] += a * a + b * b + (c * c + d * d);
    }
  }
  for (; i < tile.rows; ++i) {
    for (Index j = 0; j < tile.cols; ++j) {
      sums[j] += tile(i, j) - origins[j];
      squares[j] += (tile(i, j) - origins[j]) * (tile(i, j) - origins[j]);
    }
  }
}

/// Spreading a sparse row out once is quicker than a search for each of many columns.
void read_many_sparse_columns(const Data& rows, Index first_row, std::span<const Index> columns,
                              MatrixView<double> out) {
  std::vector<double> spread(rows.cols());
  Nonzeros stored;
  for (Index i = 0; i < out.rows; ++i) {
    rows.read_nonzeros(first_row + i, stored);
    for (Index k = 0; k < std::ssize(stored.values); ++k) {
      spread[stored.columns[k]] = stored.values[k];
    }
    for (Index j = 0; j < out.cols; ++j) out(i, j) = spread[columns[j]];
    for (const Index column : stored.columns) spread[column] = 0;
  }
}

}  // namespace

CentredData::CentredData(const Data& rows, const Context& context,
                         std::span<const std::string> column_names)
    : rows_(rows), mean_(cols()), variance_(cols()), missing_(cols()), scale_(cols(), 1) {
  if (rows.is_sparse()) {
    summarise_sparse(context);
  } else {
    summarise_dense(context);
  }
  for (Index j = 0; j < cols(); ++j) {
    any_missing_ |= missing_[j] > 0;
    missing_[j] /= double(rows.rows());
    if (variance_[j] <= largest_spread * largest_spread) continue;
    check_values(rows, {.may_be_missing = true}, "the data", context, column_names);
    refuse("the values of ", column_text(column_names, j), " differ by more than ", largest_spread,
           "; give missing cells as NaN, or use larger units");
  }
}

// Sums are taken about each column's first valid cell, which keeps the variance of a field near
// 300 K exact, and that of a constant column zero.
void CentredData::summarise_dense(const Context& context) {
  std::vector<double> origin(cols());
  rows_.read_block<double>(0, 0, {origin.data(), 1, cols()});
  for_tiles_by_column<double>(rows_, context, [&](Index top, Index left, MatrixView<double> tile) {
    const auto origins = std::span(origin).subspan(left, tile.cols);
    rows_.read_block(top, left, tile);
    std::vector<double> sums(tile.cols);
    std::vector<double> squares(tile.cols);
    add_powers(tile, origins.data(), sums.data(), squares.data());
    if (std::isnan(as_vector(sums).sum())) {
      // Missing cells are counted, then given the origin's value, which adds nothing.
      for (Index i = 0; i < tile.rows; ++i) {
        for (Index j = 0; j < tile.cols; ++j)
          origins[j] = std::isnan(origins[j]) ? tile(i, j) : origins[j];
      }
      for (Index i = 0; i < tile.rows; ++i) {
        for (Index j = 0; j < tile.cols; ++j) {
          missing_[left + j] += std::isnan(tile(i, j)) ? 1 : 0;
          tile(i, j) = std::isnan(tile(i, j)) ? origins[j] : tile(i, j);
        }
      }
      std::ranges::fill(sums, 0.0);
      std::ranges::fill(squares, 0.0);
      add_powers(tile, origins.data(), sums.data(), squares.data());
    }
    for (Index j = 0; j < tile.cols; ++j) {
      if (std::isnan(origins[j])) continue;
      mean_[left + j] += sums[j];
      variance_[left + j] += squares[j];
    }
  });
  for (Index j = 0; j < cols(); ++j) {
    const double n_valid = double(rows()) - missing_[j];
    if (n_valid == 0) continue;
    const double offset = mean_[j] / n_valid;
    mean_[j] = origin[j] + offset;
    variance_[j] = std::abs(variance_[j] / n_valid - offset * offset);
  }
}

void CentredData::summarise_sparse(const Context& context) {
  std::vector<double> stored(cols());
  Nonzeros cells;
  // Welford's update over the stored cells; the zeros are merged in afterwards.
  for (Index row = 0; row < rows(); ++row) {
    if (row % 1024 == 0) check_cancelled(context);
    rows_.read_nonzeros(row, cells);
    for (std::size_t k = 0; k < cells.values.size(); ++k) {
      const Index j = cells.columns[k];
      if (std::isnan(cells.values[k])) {
        missing_[j] += 1;
        continue;
      }
      const double step = cells.values[k] - mean_[j];
      mean_[j] += step / ++stored[j];
      variance_[j] += step * (cells.values[k] - mean_[j]);
    }
  }
  for (Index j = 0; j < cols(); ++j) {
    if (stored[j] == 0) continue;
    const double n_valid = double(rows()) - missing_[j];
    const double share = stored[j] / n_valid;
    variance_[j] = variance_[j] / n_valid + share * (1 - share) * mean_[j] * mean_[j];
    mean_[j] *= share;
  }
}

std::vector<double> CentredData::valid_means() const {
  std::vector<double> means = mean_;
  for (Index j = 0; j < cols(); ++j) means[j] = missing_[j] < 1 ? mean_[j] : NAN;
  return means;
}

void CentredData::set_scale(std::vector<double> scale) {
  scale_ = std::move(scale);
  scaled_ = true;
}

void CentredData::set_fill(FloatMatrix scores, FloatMatrix directions, std::vector<float> scatter) {
  fill_ = std::make_shared<const Fill>(
      Fill{std::move(scores), std::move(directions), std::move(scatter), mean_});
  fill_rows_ = index_range(rows());
}

void CentredData::recentre(const Context& context) {
  const Matrix moments = combine_rows(Matrix(2, rows(), 1 / double(rows())), context, 1);
  for (Index j = 0; j < cols(); ++j) {
    if (variance_[j] == 0 || scale_[j] == 0) continue;
    mean_[j] += moments(0, j) / scale_[j];
    variance_[j] = (moments(1, j) - moments(0, j) * moments(0, j)) / (scale_[j] * scale_[j]);
  }
}

double CentredData::filled(Index row, Index col, double product) const {
  if (missing_[col] == 1) return 0;
  product += (fill_->mean[col] - mean_[col]) * scale_[col];
  if (fill_->scatter.empty()) return product;
  static constexpr Stream stream(0, "fill");
  return product + fill_->scatter[col] * Random(stream.at(fill_rows_[row]).at(col)).normal();
}

CentredData CentredData::select_rows(std::span<const Index> rows) const {
  CentredData selected = *this;
  selected.rows_ = rows_.select_rows(rows);
  if (fill_) {
    selected.fill_rows_.assign(rows.begin(), rows.end());
    for (Index& row : selected.fill_rows_) row = fill_rows_[row];
  }
  return selected;
}

template <class T>
void CentredData::read_tile(Index first_row, Index first_col, MatrixView<T> tile) const {
  rows_.read_block(first_row, first_col, tile, std::span(mean_).subspan(first_col, tile.cols));
  if (scaled_) {
    const auto scale = as_vector(scale_).segment(first_col, tile.cols).template cast<T>().eval();
    as_eigen(tile).array().rowwise() *= scale.transpose().array();
  }
  if (!any_missing_) return;
  if (!fill_) {
    as_eigen(tile) = as_eigen(tile).unaryExpr([](T cell) { return std::isnan(cell) ? 0 : cell; });
    return;
  }
  FloatMatrix scores(tile.rows, fill_->scores.cols());
  as_eigen(scores) =
      as_eigen(fill_->scores)(std::span(fill_rows_).subspan(first_row, tile.rows), Eigen::all);
  FloatMatrix products(tile.rows, tile.cols);
  multiply(scores, fill_->directions.view().block(0, first_col, scores.cols(), tile.cols),
           products);
  for (Index i = 0; i < tile.rows; ++i) {
    for (Index j = 0; j < tile.cols; ++j) {
      if (std::isnan(tile(i, j)))
        tile(i, j) = T(filled(first_row + i, first_col + j, products(i, j)));
    }
  }
}

Matrix CentredData::read_columns(std::span<const Index> columns, const Context& context) const {
  Matrix cells = Matrix::unset(rows(), std::ssize(columns));
  const Eigen::VectorXd means = as_vector(mean_)(columns);
  const Eigen::VectorXd scales = as_vector(scale_)(columns);
  parallel_blocks(context, rows(), 128, [&](Index begin, Index end) {
    const MatrixView<double> block = cells.view().row_range(begin, end);
    if (rows_.is_sparse() && block.cols > 16) {
      read_many_sparse_columns(rows_, begin, columns, block);
    } else {
      rows_.read_columns(begin, columns, block);
    }
    for (Index i = begin; i < end; ++i) {
      as_vector(cells.row(i)) = (as_vector(cells.row(i)) - means).cwiseProduct(scales);
      for (Index j = 0; any_missing_ && j < cells.cols(); ++j) {
        if (!std::isnan(cells(i, j))) continue;
        cells(i, j) = !fill_ ? 0
                             : filled(i, columns[j],
                                      as_vector(fill_->scores.row(fill_rows_[i]))
                                          .dot(as_eigen(fill_->directions).col(columns[j])));
      }
    }
  });
  return cells;
}

template <class T>
BasicMatrix<T> CentredData::combine_rows(const BasicMatrix<T>& weights, const Context& context,
                                         Index n_on_squares) const {
  if (by_nonzeros()) return combine_sparse_rows(weights, context, n_on_squares);
  BasicMatrix<T> sums(weights.rows(), cols());
  const Index n_plain = weights.rows() - n_on_squares;
  for_tiles_by_column<T>(rows_, context, [&](Index top, Index left, MatrixView<T> tile) {
    const auto add = [&](Index first, Index count) {
      multiply(weights.view().block(first, top, count, tile.rows), tile,
               sums.view().block(first, left, count, tile.cols), T(1), T(1));
    };
    read_tile(top, left, tile);
    add(0, n_plain);
    if (n_on_squares == 0) return;
    as_eigen(tile) = as_eigen(tile).cwiseAbs2();
    add(n_plain, n_on_squares);
  });
  return sums;
}

// Every cell starts as a centred zero, and each stored cell corrects that.
template <class T>
BasicMatrix<T> CentredData::combine_sparse_rows(const BasicMatrix<T>& weights,
                                                const Context& context, Index n_on_squares) const {
  const Index n_plain = weights.rows() - n_on_squares;
  BasicMatrix<T> sums(weights.rows(), cols());
  const BasicMatrix<T> by_row = weights.transposed();
  const auto combine = [&](Index first, Index count, auto function) {
    BasicMatrix<T> by_column(cols(), count);
    std::vector<double> background(cols());
    for (Index j = 0; j < cols(); ++j) background[j] = function(-mean_[j] * scale_[j]);
    Nonzeros cells;
    for (Index row = 0; row < rows(); ++row) {
      rows_.read_nonzeros(row, cells);
      for (std::size_t k = 0; k < cells.values.size(); ++k) {
        const Index j = cells.columns[k];
        cells.values[k] = function((cells.values[k] - mean_[j]) * scale_[j]) - background[j];
      }
      spread_row(cells, &by_row(row, first), by_column);
    }
    for (Index m = 0; m < count; ++m) {
      const double total = as_vector(weights.row(first + m)).template cast<double>().sum();
      for (Index j = 0; j < cols(); ++j) {
        sums(first + m, j) = by_column(j, m) + T(total * background[j]);
      }
    }
  };
  parallel_blocks(context, n_plain, 32, [&](Index begin, Index end) {
    combine(begin, end - begin, [](double cell) { return cell; });
  });
  if (n_on_squares > 0) combine(n_plain, n_on_squares, [](double cell) { return cell * cell; });
  return sums;
}

template <class T>
BasicMatrix<T> CentredData::combine_columns(const BasicMatrix<T>& weights,
                                            const Context& context) const {
  BasicMatrix<T> sums(rows(), weights.rows());
  if (by_nonzeros()) {
    BasicMatrix<T> by_column = weights.transposed();
    as_eigen(by_column).array().colwise() *= as_vector(scale_).template cast<T>().array();
    const auto offset =
        (as_eigen(by_column).transpose() * as_vector(mean_).template cast<T>()).eval();
    parallel_blocks(context, rows(), 256, [&](Index begin, Index end) {
      Nonzeros cells;
      for (Index row = begin; row < end; ++row) {
        rows_.read_nonzeros(row, cells);
        as_vector(sums.row(row)) = -offset;
        add_weighted_rows(cells, by_column, sums.row(row));
      }
    });
    return sums;
  }
  const Index height = block_count(rows(), 2 * block_count(rows(), 256));
  const Index width = 4096 / Index(sizeof(T));
  parallel_blocks(context, rows(), height, [&](Index top, Index bottom) {
    BasicMatrix<T> room(height, std::min(width, cols()));
    for (Index left = 0; left < cols(); left += width) {
      const auto tile = room.view().block(0, 0, bottom - top, std::min(width, cols() - left));
      read_tile(top, left, tile);
      multiply(tile, transpose(weights.view().block(0, left, weights.rows(), tile.cols)),
               sums.view().row_range(top, bottom), T(1), T(1));
    }
  });
  return sums;
}

Matrix CentredData::smaller_gram(const Context& context) const {
  const bool of_rows = rows() <= cols();
  const Index side = std::min(rows(), cols());
  const Index length = std::max(rows(), cols());
  constexpr Index depth = 256;
  const Index most_parts = std::clamp<Index>((Index(1) << 22) / (side * side), 2, 8) / 2 * 2;
  const Index part_length = depth * block_count(length, most_parts * depth);
  std::vector<Matrix> parts(block_count(length, part_length));
  parallel_blocks(context, length, part_length, [&](Index begin, Index end) {
    Matrix& part = parts[begin / part_length] = Matrix(side, side);
    std::vector<double> room(side * depth);
    for (Index first = begin; first < end; first += depth) {
      check_cancelled(context);
      const Index count = std::min(depth, end - first);
      const MatrixView<double> tile{room.data(), of_rows ? side : count, of_rows ? count : side};
      read_tile(of_rows ? 0 : first, of_rows ? first : 0, tile);
      lower_gram(Factor<double>(tile, !of_rows), part, 1);
    }
  });
  for (std::size_t part = 1; part < parts.size(); ++part) {
    as_eigen(parts[0]) += as_eigen(parts[part]);
  }
  return std::move(parts[0]);
}

template Matrix CentredData::combine_rows(const Matrix&, const Context&, Index) const;
template FloatMatrix CentredData::combine_rows(const FloatMatrix&, const Context&, Index) const;
template Matrix CentredData::combine_columns(const Matrix&, const Context&) const;
template FloatMatrix CentredData::combine_columns(const FloatMatrix&, const Context&) const;

}  // namespace fewsense
