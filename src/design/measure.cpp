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
