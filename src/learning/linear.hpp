#pragma once

#include <span>
#include <vector>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// out += rows x weights, on this thread and without allocating.
void add_product(MatrixView<const double> rows, const Matrix& weights, MatrixView<double> out);
void add_product(MatrixView<const double> rows, const FloatMatrix& weights, MatrixView<double> out);

/// outputs = inputs x weights + bias.
struct Linear {
  Matrix weights;
  std::vector<double> bias;

  static Linear without_bias(Matrix weights);

  Index n_inputs() const { return weights.rows(); }
  Index n_outputs() const { return weights.cols(); }
  Index workspace_size() const { return 0; }
  void check() const;
  void apply(MatrixView<const double> inputs, MatrixView<double> outputs, std::span<double>) const;
};

void visit_fields(Linear& model, auto&& visit) {
  visit("weights", model.weights);
  visit("bias", model.bias);
}

/// samples x outputs of any model with the members of `Linear`, on this thread.
template <class Model>
Matrix outputs_of(const Model& model, MatrixView<const double> inputs) {
  Matrix outputs = Matrix::unset(inputs.rows, model.n_outputs());
  constexpr Index block = 512;
  Matrix workspace = Matrix::unset(std::min(block, inputs.rows), model.workspace_size());
  for (Index top = 0; top < inputs.rows; top += block) {
    const Index bottom = std::min(inputs.rows, top + block);
    model.apply(inputs.row_range(top, bottom), outputs.view().row_range(top, bottom), workspace);
  }
  return outputs;
}

/// One sample as a matrix of one row.
template <class T>
MatrixView<T> as_row(std::span<T> values) {
  return {values.data(), 1, std::ssize(values)};
}

}  // namespace fewsense
