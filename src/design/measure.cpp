#include "design/measure.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "core/linalg.hpp"
#include "core/parallel.hpp"
#include "core/tiles.hpp"
#include "core/value_scan.hpp"
#include "kernels/cpu/weighted_rows.hpp"

namespace fewsense {
namespace {

/// Shows each tile to `inspect` while it is in cache.
Matrix sum_tiles(const Data& rows, const Matrix& weights, const Context& context, auto inspect) {
  Matrix sums = Matrix::unset(rows.rows(), weights.rows());
  if (rows.is_sparse()) {
    const Matrix by_column = weights.transposed();
    parallel_blocks(context, rows.rows(), 128, [&](Index begin, Index end) {
      Nonzeros cells;
      for (Index row = begin; row < end; ++row) {
        rows.read_nonzeros(row, cells);
        inspect({cells.values.data(), 1, std::ssize(cells.values)});
        std::ranges::fill(sums.row(row), 0.0);
        add_weighted_rows(cells, by_column, sums.row(row));
      }
    });
    return sums;
  }
  const Index block_cols = std::min<Index>(512, rows.cols());
  const Index block_rows = TileReader::rows_for(block_cols);
  parallel_blocks(context, rows.rows(), block_rows, [&](Index begin, Index end) {
    TileReader tiles(rows);
    for (Index first = 0; first < rows.cols(); first += block_cols) {
      const auto cells =
          tiles.read(begin, first, end - begin, std::min(block_cols, rows.cols() - first));
      inspect(cells);
      multiply(cells, transpose(weights.view().block(0, first, weights.rows(), cells.cols)),
               sums.view().row_range(begin, end), 1.0, first == 0 ? 0.0 : 1.0);
    }
  });
  return sums;
}

}  // namespace

Matrix weighted_sums(const Data& rows, const Matrix& weights, const Context& context) {
  return sum_tiles(rows, weights, context, [](MatrixView<const double>) {});
}

std::optional<Matrix> sums_if_all_obey(const Data& rows, const Matrix& weights, ValueRule rule,
                                       const Context& context) {
  std::atomic<bool> faulty = false;
  Matrix sums = sum_tiles(rows, weights, context, [&](MatrixView<const double> cells) {
    if (!all_obey(cells, rule)) faulty = true;
  });
  if (faulty) return std::nullopt;
  return sums;
}

Matrix candidate_readings(const Data& rows, const Matrix& weights, const Context& context,
                          std::span<const std::string> column_names) {
  if (auto sums = sums_if_all_obey(rows, weights, {}, context)) return std::move(*sums);
  check_values(rows, {.may_be_missing = true}, "the data", context, column_names);
  Matrix used = weights;
  for (double& weight : used) weight = double(weight != 0);
  Matrix sums = Matrix::unset(rows.rows(), weights.rows());
  parallel_blocks(context, rows.rows(), 64, [&](Index begin, Index end) {
    Matrix cells = Matrix::unset(end - begin, rows.cols());
    rows.read_block(begin, 0, cells.view());
    Matrix gaps = cells;
    for (double& cell : gaps) cell = double(std::isnan(cell));
    std::ranges::replace_if(cells, [](double cell) { return std::isnan(cell); }, 0.0);
    const auto block = sums.view().row_range(begin, end);
    multiply(cells, transpose(weights), block);
    Matrix n_gaps = Matrix::unset(block.rows, block.cols);
    multiply(gaps, transpose(used), n_gaps);
    for (Index k = 0; k < n_gaps.size(); ++k) block.data[k] += n_gaps.data()[k] > 0 ? NAN : 0;
  });
  return sums;
}

void fill_spoiled_sums(const Data& rows, const Matrix& weights, std::span<const double> means,
                       Matrix& sums, const Context& context) {
  parallel_blocks(context, rows.rows(), 64, [&](Index begin, Index end) {
    Matrix cells(1, rows.cols());
    for (Index row = begin; row < end; ++row) {
      if (!std::isnan(sums(row, 0))) continue;
      rows.read_block(row, 0, cells.view());
      for (Index j = 0; j < rows.cols(); ++j) {
        if (std::isnan(cells(0, j))) cells(0, j) = std::isnan(means[j]) ? 0 : means[j];
      }
      multiply(cells, transpose(weights), sums.view().row_range(row, row + 1));
    }
  });
}

}  // namespace fewsense
