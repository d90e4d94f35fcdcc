#include "learning/linear.hpp"

#include <array>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/require.hpp"
#include "kernels/cpu/weighted_rows.hpp"

namespace fewsense {

void add_product(MatrixView<const double> rows, const Matrix& weights, MatrixView<double> out) {
  if (rows.rows == 1) return add_weighted_rows(rows.row(0), weights, out.row(0));
  multiply(rows, weights, out, 1.0, 1.0);
}

void add_product(MatrixView<const double> rows, const FloatMatrix& weights,
                 MatrixView<double> out) {
  if (rows.rows == 1) return add_weighted_rows(rows.row(0), weights, out.row(0));
  // The weights are widened a tile at a time, which stays in cache.
  std::array<double, 8192> room;
  const Index width = std::min<Index>(128, weights.cols());
  const Index height = std::ssize(room) / width;
  for (Index top = 0; top < weights.rows(); top += height) {
    for (Index left = 0; left < weights.cols(); left += width) {
      const MatrixView<double> tile{room.data(), std::min(height, weights.rows() - top),
                                    std::min(width, weights.cols() - left)};
      as_eigen(tile) =
          as_eigen(weights.view().block(top, left, tile.rows, tile.cols)).cast<double>();
      multiply(rows.block(0, top, rows.rows, tile.rows), tile,
               out.block(0, left, out.rows, tile.cols), 1.0, 1.0);
    }
  }
}

Linear Linear::without_bias(Matrix weights) {
  std::vector<double> zeros(weights.cols());
  return {std::move(weights), std::move(zeros)};
}

void Linear::check() const {
  require(!weights.empty() && std::ssize(bias) == n_outputs() && as_eigen(weights).allFinite() &&
              as_vector(bias).allFinite(),
          "a linear stage's weights and bias do not fit together");
}

void Linear::apply(MatrixView<const double> inputs, MatrixView<double> outputs,
                   std::span<double>) const {
  as_eigen(outputs).rowwise() = as_vector(bias).transpose();
  add_product(inputs, weights, outputs);
}

}  // namespace fewsense
