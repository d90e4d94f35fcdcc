#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// A linear term, and radial basis functions about some centres.
struct RadialBasis {
  /// With d = |inputs x metric - centre|², a basis function is exp(-d) or 1 / (1 + d).
  enum class Shape : std::uint8_t { gaussian, cauchy };

  /// inputs x inputs, or empty if there are no centres.
  Matrix metric;
  /// centres x inputs.
  Matrix centres;
  /// (inputs + centres + 1) x outputs: for the inputs, the basis functions and a constant.
  Matrix weights;
  Shape shape = Shape::gaussian;

  Index n_inputs() const { return weights.rows() - centres.rows() - 1; }
  Index n_outputs() const { return weights.cols(); }
  Index workspace_size() const { return weights.rows(); }
  void check() const;
  void apply(MatrixView<const double> inputs, MatrixView<double> outputs,
             std::span<double> workspace) const;
  /// samples x the rows of `weights`, which need not be set yet.
  Matrix features(MatrixView<const double> inputs) const;
};

constexpr std::array<std::string_view, 2> names_of(RadialBasis::Shape) {
  return {"gaussian", "cauchy"};
}

void visit_fields(RadialBasis& model, auto&& visit) {
  visit("metric", model.metric);
  visit("centres", model.centres);
  visit("weights", model.weights);
  visit("shape", model.shape);
}

}  // namespace fewsense
