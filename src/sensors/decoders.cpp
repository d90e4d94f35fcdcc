#include "sensors/decoders.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/cpu/weighted_rows.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense::sensors {
namespace {

/// Decodes again, one by one, the rows of a block that have a dead reading.
void redo_dead_rows(const Decoder& decoder, const Matrix& inputs, const Data& readings, Index begin,
                    Answers& answers) {
  if (!any_missing(inputs)) return;
  for (Index i = 0; i < inputs.rows(); ++i) {
    Index end = i;
    while (end < inputs.rows() && any_missing(inputs.row(end))) ++end;
    if (end > i) decoder.Decoder::decode_block(readings, begin + i, begin + end, answers);
    i = end;
  }
}

}  // namespace

void Inputs::check() const {
  require(
      std::ssize(scale) == size() && as_vector(mean).allFinite() && as_vector(scale).allFinite(),
      "the readings' means and scales do not fit together");
  imputer.check(size());
}

MatrixView<const double> Inputs::plausible(std::span<const double> readings,
                                           std::span<double> workspace) const {
  const auto inputs = take(workspace, size());
  as_vector(inputs) = (as_vector(readings) - as_vector(mean)).cwiseProduct(as_vector(scale));
  if (any_missing(inputs)) return imputer.complete(inputs, workspace);
  return {inputs.data(), 1, size()};
}

Matrix Inputs::read(const Data& readings, Index begin, Index end) const {
  Matrix inputs = Matrix::unset(end - begin, size());
  readings.read_block(begin, 0, inputs.view());
  for (Index i = 0; i < inputs.rows(); ++i) {
    for (Index j = 0; j < size(); ++j) inputs(i, j) = (inputs(i, j) - mean[j]) * scale[j];
  }
  return inputs;
}

bool InputDecoder::decode_one(std::span<const double> readings, std::span<double> values,
                              std::span<double> deviations, std::span<double> workspace) const {
  const auto rows = inputs.plausible(readings, take(workspace, inputs.workspace_size()));
  answer({rows, all_missing(readings)}, values, deviations, workspace);
  return true;
}

Index ClassDecoder::workspace_size() const {
  return n_outputs() + network.workspace_size() + inputs.workspace_size();
}

void ClassDecoder::answer(Plausible plausible, std::span<double> values, std::span<double>,
                          std::span<double> workspace) const {
  if (plausible.all_dead) {
    std::ranges::copy(log_priors, values.begin());
    softmax(values);
    return;
  }
  const auto chances = take(workspace, n_outputs());
  const auto hidden = take(workspace, network.workspace_size());
  const MatrixView<const double> rows = plausible.rows;
  std::ranges::fill(values, 0.0);
  for (Index i = 0; i < rows.rows; ++i) {
    network.apply(rows.row(i), chances, hidden);
    softmax(chances);
    as_vector(values) += as_vector(chances) / double(rows.rows);
  }
}

void ClassDecoder::decode_block(const Data& readings, Index begin, Index end,
                                Answers& answers) const {
  const Matrix rows = inputs.read(readings, begin, end);
  Matrix scores = network.apply(rows);
  softmax_rows(scores.view());
  std::ranges::copy(scores, answers.values.row(begin).begin());
  redo_dead_rows(*this, rows, readings, begin, answers);
}

Record ClassDecoder::write() const { return Record::of(*this); }

void ClassDecoder::check_parts() const {
  inputs.check();
  network.check();
  require(network.n_inputs() == inputs.size(), "the network does not fit the readings");
  require(std::ssize(log_priors) == n_outputs() && as_vector(log_priors).allFinite(),
          "the priors do not match the classes");
}

Matrix KernelModel::features(MatrixView<const double> inputs) const {
  Matrix features(inputs.rows, inputs.cols + centres.rows() + 1, 1);
  as_eigen(features).leftCols(inputs.cols) = as_eigen(inputs);
  if (centres.empty()) return features;
  Matrix places(inputs.rows, inputs.cols);
  multiply(inputs, metric, places);
  const auto bumps = features.view().block(0, inputs.cols, inputs.rows, centres.rows());
  multiply(places, transpose(centres), bumps, 2.0);
  const Eigen::VectorXd centre_squares = as_eigen(centres).rowwise().squaredNorm();
  for (Index i = 0; i < inputs.rows; ++i) {
    auto exponents = as_vector(bumps.row(i)).array();
    exponents =
        (exponents - centre_squares.array() - as_vector(places.row(i)).squaredNorm()).min(0.0);
    exp_in_place(bumps.row(i));
  }
  return features;
}

Matrix KernelModel::apply(MatrixView<const double> inputs) const {
  Matrix components = Matrix::unset(inputs.rows, weights.cols());
  if (centres.empty()) {
    as_eigen(components).rowwise() = as_eigen(weights).row(inputs.cols);
    multiply(inputs, weights.view().row_range(0, inputs.cols), components, 1.0, 1.0);
  } else {
    multiply(features(inputs), weights, components);
  }
  return components;
}

void KernelModel::features(std::span<const double> inputs, std::span<double> out,
                           std::span<double> workspace) const {
  std::ranges::copy(inputs, take(out, n_inputs()).begin());
  const auto place = workspace.first(n_inputs());
  std::ranges::fill(place, 0.0);
  add_weighted_rows(inputs, metric, place);
  for (Index c = 0; c < centres.rows(); ++c) {
    out[c] = -(as_vector(centres.row(c)) - as_vector(place)).squaredNorm();
  }
  exp_in_place(out.first(centres.rows()));
  out.back() = 1;
}

Index ValueDecoder::workspace_size() const {
  return model.weights.rows() + (Imputer::n_completions + 1) * patterns.rows() +
         std::max(n_outputs(), n_readings()) + inputs.workspace_size();
}

void ValueDecoder::answer(Plausible plausible, std::span<double> values,
                          std::span<double> deviations, std::span<double> workspace) const {
  const auto features = take(workspace, model.weights.rows());
  const auto all_components = take(workspace, (Imputer::n_completions + 1) * patterns.rows());
  const auto scratch = take(workspace, std::max(n_outputs(), n_readings()));
  const MatrixView<const double> rows = plausible.rows;
  const MatrixView<double> components{all_components.data(), rows.rows + 1, patterns.rows()};
  const auto average = components.row(rows.rows);
  as_eigen(components).setZero();
  for (Index i = 0; i < rows.rows; ++i) {
    model.features(rows.row(i), features, scratch);
    add_weighted_rows(features, model.weights, components.row(i));
    as_vector(average) += as_vector(components.row(i)) / double(rows.rows);
  }
  std::ranges::copy(baseline, values.begin());
  add_weighted_rows(average, patterns, values);
  if (deviations.empty()) return;

  // Dead readings add the spread of the answers that they might have led to.
  as_vector(deviations) = (widening(rows.row(0)) * as_vector(deviation.row(0))).cwiseAbs2();
  const auto departure = scratch.first(n_outputs());
  for (Index i = 0; i < rows.rows && rows.rows > 1; ++i) {
    as_vector(components.row(i)) -= as_vector(average);
    std::ranges::fill(departure, 0.0);
    add_weighted_rows(components.row(i), patterns, departure);
    as_vector(deviations) += as_vector(departure).cwiseAbs2() / double(rows.rows);
  }
  as_vector(deviations) = as_vector(deviations).cwiseSqrt();
}

void ValueDecoder::decode_block(const Data& readings, Index begin, Index end,
                                Answers& answers) const {
  const Matrix rows = inputs.read(readings, begin, end);
  const Matrix components = model.apply(rows);
  const MatrixView<double> values = answers.values.view().row_range(begin, end);
  as_eigen(values).rowwise() = as_eigen(baseline).row(0);
  multiply(components, patterns, values, 1.0, 1.0);
  for (Index row = begin; row < end && !answers.deviations.empty(); ++row) {
    as_vector(answers.deviations.row(row)) =
        widening(rows.row(row - begin)) * as_vector(deviation.row(0));
  }
  redo_dead_rows(*this, rows, readings, begin, answers);
}

Record ValueDecoder::write() const { return Record::of(*this); }

void ValueDecoder::check_parts() const {
  require(held_out_widening >= 1, "held_out_widening is ", held_out_widening,
          ", but must be at least 1");
  inputs.check();
  const Index n = inputs.size();
  const Index n_places = model.centres.rows() == 0 ? 0 : n;
  const auto is = [](const Matrix& matrix, Index rows, Index cols) {
    return matrix.rows() == rows && (rows == 0 || matrix.cols() == cols);
  };
  require(!patterns.empty() && is(model.metric, n_places, n) &&
              is(model.centres, model.centres.rows(), n) &&
              is(model.weights, n + model.centres.rows() + 1, patterns.rows()) &&
              is(baseline, 1, n_outputs()) && is(deviation, 1, n_outputs()),
          "the decoder's matrices do not fit together");
}

}  // namespace fewsense::sensors
