#include "learning/radial_basis.hpp"

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/vector_math.hpp"
#include "learning/linear.hpp"

namespace fewsense {
namespace {

void fill_basis(const RadialBasis& model, MatrixView<const double> inputs,
                MatrixView<double> features) {
  const Index n_centres = model.centres.rows();
  if (n_centres > 0) {
    // The inputs' own columns hold their images under the metric until the distances are known.
    const auto places = features.block(0, 0, inputs.rows, inputs.cols);
    const auto bases = features.block(0, inputs.cols, inputs.rows, n_centres);
    as_eigen(places).setZero();
    add_product(inputs, model.metric, places);
    as_vector(bases.row(0)) = as_eigen(model.centres).rowwise().squaredNorm();
    for (Index i = inputs.rows - 1; i >= 0; --i) {
      as_vector(bases.row(i)).array() =
          as_vector(bases.row(0)).array() + as_vector(places.row(i)).squaredNorm();
    }
    multiply(places, transpose(model.centres), bases, 2.0, -1.0);
    for (Index i = 0; i < inputs.rows; ++i) {
      auto row = as_vector(bases.row(i)).array();
      row = row.min(0.0);
      if (model.shape == RadialBasis::Shape::gaussian) {
        exp_in_place(bases.row(i));
      } else {
        row = (1 - row).inverse();
      }
    }
  }
  as_eigen(features).leftCols(inputs.cols) = as_eigen(inputs);
  as_eigen(features).rightCols(1).setOnes();
}

}  // namespace

void RadialBasis::check() const {
  const Index n = n_inputs();
  require(n > 0 && n_outputs() > 0 &&
              (centres.rows() == 0 ||
               (centres.cols() == n && metric.rows() == n && metric.cols() == n)),
          "the radial basis functions' matrices do not fit together");
}

void RadialBasis::apply(MatrixView<const double> inputs, MatrixView<double> outputs,
                        std::span<double> workspace) const {
  const auto features = take(workspace, inputs.rows, weights.rows());
  fill_basis(*this, inputs, features);
  as_eigen(outputs).setZero();
  add_product(features, weights, outputs);
}

Matrix RadialBasis::features(MatrixView<const double> inputs) const {
  Matrix features = Matrix::unset(inputs.rows, inputs.cols + centres.rows() + 1);
  if (inputs.rows > 0) fill_basis(*this, inputs, features);
  return features;
}

}  // namespace fewsense
