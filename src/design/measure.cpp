#include "design/measure.hpp"

#include <atomic>

#include "core/linalg.hpp"
#include "core/parallel.hpp"
#include "core/tiles.hpp"
#include "core/value_scan.hpp"
#include "design/sparse_product.hpp"
#include "kernels/cpu/dispatch.hpp"

namespace fewsense {
namespace {

/// Shows each tile to `inspect` while it is in cache.
Matrix sum_tiles(const Data& rows, const Matrix& weights, const Context& context, auto inspect) {
  Matrix sums(rows.rows(), weights.rows());
  if (rows.is_sparse()) {
    const Matrix by_column = weights.transposed();
    parallel_blocks(context, rows.rows(), 128, [&](Index begin, Index end) {
      Nonzeros cells;
      for (Index row = begin; row < end; ++row) {
        rows.read_nonzeros(row, cells);
        inspect({cells.values.data(), 1, std::ssize(cells.values)});
        add_sparse_product(cells, by_column, sums.row(row));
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
               sums.view().row_range(begin, end), 1.0, 1.0);
    }
  });
  return sums;
}

}  // namespace

void add_sparse_product(const Nonzeros& cells, const Matrix& by_column, std::span<double> sums) {
  dispatch([&](auto isa) {
    sparse_product_kernel(isa, cells.columns.data(), cells.values.data(), std::ssize(cells.values),
                          by_column.view(), sums.data());
  });
}

Matrix weighted_sums(const Data& rows, const Matrix& weights, const Context& context) {
  return sum_tiles(rows, weights, context, [](MatrixView<const double>) {});
}

Matrix checked_sums(const Data& rows, const Matrix& weights, ValueRule rule,
                    std::span<const std::string> column_names, const Context& context) {
  std::atomic<bool> faulty = false;
  Matrix sums = sum_tiles(rows, weights, context, [&](MatrixView<const double> cells) {
    if (!all_obey(cells, rule)) faulty = true;
  });
  if (faulty) check_values(rows, rule, "the data", context, column_names);
  return sums;
}

}  // namespace fewsense
