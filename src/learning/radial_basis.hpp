#pragma once

#include <span>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// A linear term, and Gaussian radial basis functions about some centres.
struct RadialBasis {
  /// inputs x inputs, or empty if there are no centres. A basis function is
  /// exp(-|inputs x metric - centre|²).
  Matrix metric;
  /// centres x inputs.
  Matrix centres;
  /// (inputs + centres + 1) x outputs: for the inputs, the basis functions and a constant.
  Matrix weights;

  Index n_inputs() const { return weights.rows() - centres.rows() - 1; }
  Index n_outputs() const { return weights.cols(); }
  Index workspace_size() const { return weights.rows(); }
  void check() const;
  void apply(MatrixView<const double> inputs, MatrixView<double> outputs,
             std::span<double> workspace) const;
  /// samples x the rows of `weights`, which need not be set yet.
  Matrix features(MatrixView<const double> inputs) const;
};

void visit_fields(RadialBasis& model, auto&& visit) {
  visit("metric", model.metric);
  visit("centres", model.centres);
  visit("weights", model.weights);
}

}  // namespace fewsense
