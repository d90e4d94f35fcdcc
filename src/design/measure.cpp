#include "design/measure.hpp"

#include "core/linalg.hpp"
#include "core/parallel.hpp"

namespace fewsense {

Matrix weighted_sums(const Data& rows, const Matrix& weights, const Context& context) {
  constexpr Index block_rows = 128;
  constexpr Index block_cols = 1024;
  Matrix sums(rows.rows(), weights.rows());
  if (rows.is_sparse()) {
    const Matrix by_column = weights.transposed();
    parallel_blocks(context, rows.rows(), block_rows, [&](Index begin, Index end) {
      Nonzeros cells;
      for (Index row = begin; row < end; ++row) {
        rows.read_nonzeros(row, cells);
        for (std::size_t k = 0; k < cells.values.size(); ++k) {
          const double value = cells.values[k];
          const auto column = by_column.row(cells.columns[k]);
          for (Index i = 0; i < sums.cols(); ++i) sums(row, i) += value * column[i];
        }
      }
    });
    return sums;
  }
  parallel_blocks(context, rows.rows(), block_rows, [&](Index begin, Index end) {
    Matrix buffer(end - begin, std::min(block_cols, rows.cols()));
    for (Index first = 0; first < rows.cols(); first += block_cols) {
      const Index width = std::min(block_cols, rows.cols() - first);
      const auto cells = buffer.view().block(0, 0, end - begin, width);
      rows.read_block(begin, first, cells);
      multiply(cells, transpose(weights.view().block(0, first, weights.rows(), width)),
               sums.view().row_range(begin, end), 1.0, 1.0);
    }
  });
  return sums;
}

}  // namespace fewsense
