#include "fewsense/data.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/require.hpp"

namespace fewsense {
namespace {

constexpr Index max_rows = std::numeric_limits<std::int32_t>::max();

Index index_at(const Data::Indices& indices, Index position) {
  return std::visit([&](auto span) { return Index(span[position]); }, indices);
}

Index length_of(const Data::Indices& indices) {
  return std::visit([](auto span) { return std::ssize(span); }, indices);
}

template <class Source, class T>
void copy_dense_row(const Source* source, Index stride, std::span<T> out, const double* offsets) {
  const Index n = std::ssize(out);
  if (stride == 1 && offsets == nullptr) {
    for (Index j = 0; j < n; ++j) out[j] = T(source[j]);
  } else if (stride == 1) {
    for (Index j = 0; j < n; ++j) out[j] = T(double(source[j]) - offsets[j]);
  } else {
    for (Index j = 0; j < n; ++j) {
      out[j] = T(double(source[j * stride]) - (offsets == nullptr ? 0 : offsets[j]));
    }
  }
}

// The rows of a tile lie far apart, where the processor would not look ahead by itself.
template <class Source, class T>
void copy_row_and_prefetch(const Source* source, const Source* next_row, std::span<T> out,
                           const double* offsets) {
  constexpr Index line = 64 / sizeof(Source);
  constexpr Index run = 4 * line;
  Index j = 0;
  for (; j + run <= std::ssize(out); j += run) {
    for (Index k = 0; k < run; k += line) __builtin_prefetch(next_row + j + k);
    copy_dense_row(source + j, 1, out.subspan(j, run), offsets == nullptr ? nullptr : offsets + j);
  }
  copy_dense_row(source + j, 1, out.subspan(j), offsets == nullptr ? nullptr : offsets + j);
}

/// The position of `column` among rising columns, or -1. It has no branch to mispredict.
template <class T>
Index position_of(std::span<const T> cells, Index column) {
  if (cells.empty()) return -1;
  Index first = 0;
  for (Index size = std::ssize(cells); size > 1; size -= size / 2) {
    first += cells[first + size / 2] <= column ? size / 2 : 0;
  }
  return cells[first] == column ? first : -1;
}

/// The column's cells have had `offset` taken from them.
template <class T>
void hide_beyond(const Data::Bounds& bounds, double offset, MatrixView<T> column) {
  const auto low = T(bounds.low - offset);
  const auto high = T(bounds.high - offset);
  for (Index i = 0; i < column.rows; ++i) {
    if (column(i, 0) < low || column(i, 0) > high)
      column(i, 0) = std::numeric_limits<T>::quiet_NaN();
  }
}

void drop_zeros(Nonzeros& cells) {
  Index n_kept = std::ranges::find(cells.values, 0.0) - cells.values.begin();
  for (Index k = n_kept; k < std::ssize(cells.values); ++k) {
    const double value = cells.values[k];
    cells.columns[n_kept] = cells.columns[k];
    cells.values[n_kept] = value;
    n_kept += Index(value != 0);
  }
  cells.columns.resize(n_kept);
  cells.values.resize(n_kept);
}

}  // namespace

Data Data::dense(Values values, Index rows, Index cols, Index row_stride, Index col_stride) {
  require_between("the number of rows", double(rows), 0, max_rows);
  require_between("the number of columns", double(cols), 0, max_table_columns);
  Data data;
  data.values_ = values;
  data.rows_ = rows;
  data.cols_ = cols;
  data.row_stride_ = row_stride;
  data.col_stride_ = col_stride;
  return data;
}

Data Data::sparse(Values values, Indices columns, Indices row_starts, Index cols) {
  Data data = dense(values, length_of(row_starts) - 1, cols, 0, 0);
  data.columns_ = columns;
  data.row_starts_ = row_starts;
  data.sparse_ = true;
  std::visit(
      [&](auto stored, auto starts) {
        for (Index row = 0; row < data.rows_; ++row) {
          require(0 <= starts[row] && starts[row] <= starts[row + 1] &&
                      starts[row + 1] <= std::ssize(stored),
                  "sparse row ", row, " lies outside the stored values");
          if (starts[row] == starts[row + 1]) continue;
          const auto cells = stored.subspan(starts[row], starts[row + 1] - starts[row]);
          // With no early exit, the loop is vectorised.
          int n_falls = 0;
          for (std::size_t k = 1; k < cells.size(); ++k) n_falls |= int(cells[k] <= cells[k - 1]);
          require(n_falls == 0 && cells.front() >= 0 && cells.back() < cols,
                  "the columns of sparse row ", row, " must rise and stay below ", cols);
        }
      },
      columns, row_starts);
  return data;
}

bool Data::holds_integers() const {
  return !bounds_ && std::visit([]<class T>(const T*) { return std::is_integral_v<T>; }, values_);
}

Data Data::select_rows(std::span<const Index> rows) const {
  std::vector<Index> selection;
  selection.reserve(rows.size());
  for (const Index row : rows) {
    require(0 <= row && row < rows_, "there is no row ", row, " among ", rows_);
    selection.push_back(stored_row(row));
  }
  Data data = *this;
  data.rows_ = std::ssize(rows);
  data.selection_ = std::make_shared<const std::vector<Index>>(std::move(selection));
  return data;
}

Data Data::within(std::span<const Bounds> bounds) const {
  if (bounds.empty()) return *this;
  std::vector<Bounds> all = bounds_ ? *bounds_ : std::vector<Bounds>();
  for (Bounds added : bounds) {
    // Zeros that are not stored cannot be hidden.
    if (sparse_) added = {added.column, std::min(added.low, 0.0), std::max(added.high, 0.0)};
    all.push_back(added);
  }
  std::ranges::sort(all, {}, &Bounds::column);
  Data data = *this;
  data.bounds_ = std::make_shared<const std::vector<Bounds>>(std::move(all));
  return data;
}

std::span<const Data::Bounds> Data::bounds_of(Index first_col, Index end_col) const {
  if (!bounds_) return {};
  return {std::ranges::lower_bound(*bounds_, first_col, {}, &Bounds::column),
          std::ranges::lower_bound(*bounds_, end_col, {}, &Bounds::column)};
}

// Calls visit(column, value) for a sparse row's stored cells in [first_col, end_col).
template <class Visit>
void Data::visit_stored(Index row, Index first_col, Index end_col, Visit visit) const {
  const Index begin = index_at(row_starts_, stored_row(row));
  const Index end = index_at(row_starts_, stored_row(row) + 1);
  std::visit(
      [&](const auto* values, auto columns) {
        const auto first = columns.begin();
        for (Index k = std::lower_bound(first + begin, first + end, first_col) - first;
             k < end && columns[k] < end_col; ++k) {
          visit(Index(columns[k]), double(values[k]));
        }
      },
      values_, columns_);
}

template <class T>
void Data::copy_block(Index first_row, Index first_col, MatrixView<T> out,
                      std::span<const double> offsets) const {
  if (sparse_) {
    const auto offset = [&](Index j) { return offsets.empty() ? 0 : offsets[j]; };
    for (Index i = 0; i < out.rows; ++i) {
      for (Index j = 0; j < out.cols; ++j) out(i, j) = T(0 - offset(j));
      visit_stored(first_row + i, first_col, first_col + out.cols, [&](Index col, double value) {
        out(i, col - first_col) = T(value - offset(col - first_col));
      });
    }
    return;
  }
  // Column-major cells are read in narrow strips, which stay in cache from one row to the next.
  constexpr Index strip = 16;
  std::visit(
      [&](const auto* values) {
        const auto start = [&](Index i) {
          return values + stored_row(first_row + std::min(i, out.rows - 1)) * row_stride_ +
                 first_col;
        };
        if (!selection_ && offsets.empty() && col_stride_ == 1 && row_stride_ == out.cols &&
            out.stride == out.cols) {
          copy_dense_row(values + first_row * row_stride_ + first_col, 1,
                         std::span(out.data, out.rows * out.cols), nullptr);
          return;
        }
        for (Index i = 0; col_stride_ == 1 && i < out.rows; ++i) {
          copy_row_and_prefetch(start(i), start(i + 1), out.row(i),
                                offsets.empty() ? nullptr : offsets.data());
        }
        for (Index j = 0; col_stride_ != 1 && j < out.cols; j += strip) {
          for (Index i = 0; i < out.rows; ++i) {
            copy_dense_row(
                values + stored_row(first_row + i) * row_stride_ + (first_col + j) * col_stride_,
                col_stride_, out.row(i).subspan(j, std::min(strip, out.cols - j)),
                offsets.empty() ? nullptr : offsets.data() + j);
          }
        }
      },
      values_);
}

template <class T>
void Data::read_block(Index first_row, Index first_col, MatrixView<T> out,
                      std::span<const double> offsets) const {
  copy_block(first_row, first_col, out, offsets);
  for (const Bounds& bounds : bounds_of(first_col, first_col + out.cols)) {
    const Index j = bounds.column - first_col;
    hide_beyond(bounds, offsets.empty() ? 0 : offsets[j], out.block(0, j, out.rows, 1));
  }
}

template void Data::read_block(Index, Index, MatrixView<double>, std::span<const double>) const;
template void Data::read_block(Index, Index, MatrixView<float>, std::span<const double>) const;

void Data::read_columns(Index first_row, std::span<const Index> columns,
                        MatrixView<double> out) const {
  copy_columns(first_row, columns, out);
  for (Index j = 0; bounds_ && j < out.cols; ++j) {
    for (const Bounds& bounds : bounds_of(columns[j], columns[j] + 1)) {
      hide_beyond(bounds, 0, out.block(0, j, out.rows, 1));
    }
  }
}

void Data::copy_columns(Index first_row, std::span<const Index> columns,
                        MatrixView<double> out) const {
  if (!sparse_) {
    std::visit(
        [&](const auto* values) {
          for (Index i = 0; i < out.rows; ++i) {
            const auto* row = values + stored_row(first_row + i) * row_stride_;
            for (Index j = 0; j < out.cols; ++j) out(i, j) = double(row[columns[j] * col_stride_]);
          }
        },
        values_);
    return;
  }
  std::visit(
      [&](const auto* values, auto stored, auto starts) {
        for (Index i = 0; i < out.rows; ++i) {
          const Index begin = starts[stored_row(first_row + i)];
          const auto cells = stored.subspan(begin, starts[stored_row(first_row + i) + 1] - begin);
          for (Index j = 0; j < out.cols; ++j) {
            const Index k = position_of(cells, columns[j]);
            out(i, j) = k < 0 ? 0 : double(values[begin + k]);
          }
        }
      },
      values_, columns_, row_starts_);
}

void Data::read_nonzeros(Index row, Nonzeros& out) const {
  if (!sparse_) {
    out.columns.resize(cols_);
    out.values.resize(cols_);
    std::iota(out.columns.begin(), out.columns.end(), 0);
    read_block<double>(row, 0, {out.values.data(), 1, cols_});
  } else {
    const Index begin = index_at(row_starts_, stored_row(row));
    const Index end = index_at(row_starts_, stored_row(row) + 1);
    std::visit([&](const auto* values) { out.values.assign(values + begin, values + end); },
               values_);
    std::visit(
        [&](auto stored) { out.columns.assign(stored.begin() + begin, stored.begin() + end); },
        columns_);
    for (std::size_t k = 0; bounds_ && k < out.values.size(); ++k) {
      for (const Bounds& bounds : bounds_of(out.columns[k], out.columns[k] + 1)) {
        hide_beyond(bounds, 0, MatrixView<double>{&out.values[k], 1, 1});
      }
    }
  }
  drop_zeros(out);
}

}  // namespace fewsense
