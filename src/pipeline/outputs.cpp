#include "pipeline/outputs.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/vector_math.hpp"
#include "learning/linear.hpp"
#include "pipeline/settings.hpp"

namespace fewsense {

void Probabilities::check(Index n_scores) const {
  require_between("the calibration factor", factor, 0, 1e9);
  require(n_outputs() == n_scores && as_vector(log_priors).allFinite(),
          "the priors do not match the classes");
}

void Probabilities::apply(MatrixView<double> scores, std::span<const double> evidence) const {
  for (Index i = 0; i < scores.rows; ++i) {
    for (Index c = 0; c < scores.cols; ++c) {
      scores(i, c) = factor * evidence[i] * scores(i, c) + log_priors[c];
    }
  }
  softmax_rows(scores);
}

void Probabilities::set_to_priors(std::span<double> probabilities) const {
  std::ranges::copy(log_priors, probabilities.begin());
  softmax(probabilities);
}

void Probabilities::hedge(std::span<double> probabilities, double strangeness) const {
  if (!(strangeness > 1)) return;
  const double trust = guard_settings.most_trust_in_unfamiliar / std::sqrt(strangeness);
  // A class that had no rows has a prior of about 1e-9 or less, and stays impossible.
  const auto possible = (as_vector(log_priors).array() > -20).cast<double>();
  auto chances = as_vector(probabilities).array();
  chances = trust * chances + (1 - trust) / std::max(1.0, possible.sum()) * possible;
}

Index Values::workspace_size() const {
  return patterns.rows() + (noise ? noise->n_outputs() + noise->workspace_size() : 0);
}

void Values::check(Index n_readings, Index n_inputs, Index n_components) const {
  require(held_out_widening >= 1, "held_out_widening is ", held_out_widening,
          ", but must be at least 1");
  require(!patterns.empty() && patterns.rows() == n_components &&
              std::ssize(baseline) == n_outputs() && std::ssize(deviations) == n_outputs(),
          "the decoder's patterns do not fit its model");
  const auto is_output = [&](Index output) { return 0 <= output && output < n_outputs(); };
  require((read.outputs.empty() || std::ssize(read.outputs) == n_readings) &&
              read.weights.size() == read.outputs.size() &&
              read.deviations.size() == read.outputs.size() &&
              std::ranges::all_of(read.outputs, is_output),
          "the outputs that are read do not match the readings");
  if (!noise) return;
  noise->check();
  require(noise->n_inputs() == n_inputs &&
              (noise->n_outputs() == 1 || noise->n_outputs() == n_outputs()),
          "the model of the noise does not fit the decoder");
}

void Values::apply(MatrixView<const double> components, MatrixView<double> values) const {
  as_eigen(values).rowwise() = as_vector(baseline).transpose();
  add_product(components, patterns, values);
}

void Values::set_deviations(MatrixView<const double> inputs, MatrixView<const double> components,
                            Distance distance, std::span<double> out,
                            std::span<double> workspace) const {
  const double widening = std::max(1.0, distance.widening() / held_out_widening);
  const Index n = components.rows;
  if (!noise && n == 1) {
    as_vector(out) = widening * as_vector(deviations);
    return;
  }
  as_vector(out) = as_vector(deviations).cwiseAbs2();
  if (noise) {
    const auto factors = take(workspace, n, noise->n_outputs());
    noise->apply(inputs, factors, workspace);
    exp_in_place(std::span(factors.data, n * factors.cols));
    for (Index i = 1; i < n; ++i) as_vector(factors.row(0)) += as_vector(factors.row(i));
    for (Index j = 0; j < n_outputs(); ++j) out[j] *= factors(0, j % factors.cols) / double(n);
  }
  if (n > 1) {
    const auto departures = take(workspace, n, components.cols);
    for (Index k = 0; k < components.cols; ++k) {
      const auto column = as_eigen(components).col(k).array();
      as_eigen(departures).col(k) = (column - column.mean()) / std::sqrt(double(n));
    }
    std::array<double, n_completions * 128> room;
    for (Index left = 0; left < n_outputs(); left += 128) {
      const MatrixView<double> strip{room.data(), n, std::min<Index>(128, n_outputs() - left)};
      multiply(departures, patterns.view().block(0, left, patterns.rows(), strip.cols), strip);
      for (Index i = 0; i < n; ++i) {
        as_vector(out.subspan(left, strip.cols)) += as_vector(strip.row(i)).cwiseAbs2();
      }
    }
  }
  as_vector(out) = widening * as_vector(out).cwiseSqrt();
}

void Values::take_readings(std::span<const double> readings, std::span<double> values,
                           std::span<double> out) const {
  for (std::size_t j = 0; j < read.outputs.size(); ++j) {
    if (std::isnan(readings[j])) continue;
    double& value = values[read.outputs[j]];
    value = read.weights[j] == 1 ? readings[j] : std::lerp(value, readings[j], read.weights[j]);
    if (!out.empty()) out[read.outputs[j]] = read.deviations[j];
  }
}

}  // namespace fewsense
