#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/random.hpp"
#include "learning/linear.hpp"
#include "learning/moments.hpp"
#include "pipeline/completion.hpp"
#include "pipeline/settings.hpp"

namespace fewsense {
namespace {

/// The square of how far an input is from what the others imply, in standard deviations, which are
/// widened if the others are themselves unusual. `alone` is that square before the widening.
double squared_departure(double alone, Distance distance) {
  const double others =
      (distance.squared - alone) / double(std::max<Index>(1, distance.n_inputs - 1));
  return alone / std::max(1.0, others);
}

/// Raises the bounds that good samples keep, to admit some rows as `model` sees them. `optimism` is
/// how much farther it would find new rows than these.
void admit(Imputer& bounded, const Imputer& model, MatrixView<const double> inputs,
           double optimism) {
  constexpr auto& settings = guard_settings;
  const Index n = inputs.cols;
  std::vector<double> distances(inputs.rows);
  Matrix pulls = Matrix::unset(inputs.rows, n);
  Matrix workspace = Matrix::unset(inputs.rows, n);
  model.measure(inputs, distances, pulls, workspace);
  std::vector<double> worst(n);
  for (Index i = 0; i < inputs.rows; ++i) {
    for (Index j = 0; j < n; ++j) {
      const double alone = pulls(i, j) * pulls(i, j) / model.precision(j, j);
      if (alone <= worst[j]) continue;
      worst[j] = std::max(worst[j], squared_departure(alone, {distances[i], n}));
    }
  }
  for (Index j = 0; j < n; ++j) {
    bounded.contradiction[j] =
        std::max(bounded.contradiction[j], settings.contradiction_factor * std::sqrt(worst[j]));
  }
  const auto far = distances.begin() + Index(settings.familiar_quantile * double(inputs.rows));
  std::ranges::nth_element(distances, far);
  bounded.familiar_ratio =
      std::max(bounded.familiar_ratio,
               optimism * std::max(1.0, settings.familiar_factor * *far / Distance{0, n}.usual()));
}

}  // namespace

bool any_missing(std::span<const double> inputs) {
  // With no early exit, the loop is vectorised.
  double found = 0;
  for (const double input : inputs) found = std::isnan(input) ? 1 : found;
  return found != 0;
}

bool all_missing(std::span<const double> inputs) {
  return std::ranges::all_of(inputs, [](double input) { return std::isnan(input); });
}

Matrix completion_noise(Index width) {
  Matrix noise(n_completions / 2, width);
  for (Index pair = 0; pair < noise.rows(); ++pair)
    std::ranges::generate(noise.row(pair), CompletionNoise(2 * pair));
  return noise;
}

double Distance::usual() const { return double(n_inputs) + std::sqrt(20 * double(n_inputs)) + 10; }

double Distance::widening() const {
  return squared > usual() ? std::sqrt(1 + (squared - usual()) / double(n_inputs)) : 1;
}

Imputer Imputer::fit(MatrixView<const double> inputs, const Context& context,
                     std::optional<double> ridge) {
  const Index n = inputs.cols;
  Matrix centred(inputs);
  Imputer imputer{centre_columns(centred)};
  Matrix covariance = second_moments(centred, context);
  // With few rows the sample covariance claims that the live inputs fix the dead ones.
  const double share = 1e-4 + 0.1 * double(n) / double(inputs.rows);
  const double rounding = 1e-9 * as_eigen(covariance).trace() + 1e-12;
  for (Index j = 0; j < n; ++j) {
    covariance(j, j) += ridge                  ? std::max(*ridge, rounding)
                        : covariance(j, j) > 0 ? share * covariance(j, j)
                                               : rounding;
  }
  imputer.precision = inverse_of_factored(factorised(covariance));
  constexpr auto& settings = guard_settings;
  for (Index j = 0; j < n; ++j) {
    // Its variance over what the others leave of it.
    const double ratio = imputer.precision(j, j) * covariance(j, j);
    const double bound =
        std::max(settings.least_contradiction, settings.least_material_share * std::sqrt(ratio));
    imputer.contradiction.push_back(1 - 1 / ratio < settings.least_redundancy ? INFINITY : bound);
  }
  imputer.familiar_ratio = 1;
  // A model fitted to r rows finds new ones farther than its own, by about (r + n) / (r - n).
  admit(imputer, imputer, inputs,
        double(inputs.rows + n) / double(std::max(inputs.rows - n, n / 2 + 1)));
  return imputer;
}

void Imputer::allow_for_drift(MatrixView<const double> earlier, MatrixView<const double> later,
                              const Context& context, std::optional<double> ridge) {
  admit(*this, fit(earlier, context, ridge), later, guard_settings.further_drift);
}

Index Imputer::workspace_size() const {
  Index size = n_inputs() * (n_inputs() + 2);
  for (const auto& predictor : predictors) size = std::max(size, predictor.model.workspace_size());
  return size;
}

void Imputer::check() const {
  const Index n = n_inputs();
  require(n > 0 && precision.rows() == n && precision.cols() == n && familiar_ratio > 0 &&
              (contradiction.empty() || std::ssize(contradiction) == n),
          "the model for dead readings has the wrong size");
  for (const auto& [input, model, deviation] : predictors) {
    model.check();
    require(model.n_inputs() == n && model.n_outputs() == 1 && 0 <= input && input < n,
            "a predictor of a dead reading does not fit the readings");
  }
}

void Imputer::measure(MatrixView<const double> inputs, std::span<double> squared_distances,
                      MatrixView<double> pulls, std::span<double> workspace) const {
  const auto centred = take(workspace, inputs.rows, inputs.cols);
  as_eigen(centred) = as_eigen(inputs).rowwise() - as_vector(mean).transpose();
  as_eigen(pulls).setZero();
  add_product(centred, precision, pulls);
  as_vector(squared_distances) = as_eigen(centred).cwiseProduct(as_eigen(pulls)).rowwise().sum();
}

// Leaving input j out takes pull_j² / P_jj off the squared distance.
std::optional<Index> Imputer::odd_one_out(Distance distance, std::span<const double> pulls) const {
  // Of two that disagree, either may be wrong.
  if (contradiction.empty() || distance.n_inputs < 3) return {};
  Index odd = 0;
  double first = 0;
  double second = 0;
  for (Index j = 0; j < n_inputs(); ++j) {
    const double alone = pulls[j] * pulls[j] / precision(j, j);
    second = std::max(second, std::min(first, alone));
    if (alone > first) odd = j;
    first = std::max(first, alone);
  }
  // Blaming any other input must leave the sample far less likely.
  const bool stands_out = first - second > (distance.squared - first) / 2 + 10;
  const double bound = contradiction[odd];
  if (stands_out && squared_departure(first, distance) > bound * bound) return odd;
  return {};
}

// With precision P, the dead block d given the live one l has precision P_dd = L Lᵀ and mean
// μ_d - P_dd⁻¹ P_dl (x_l - μ_l). So a draw is μ_d + L⁻ᵀ (z - L⁻¹ P_dl (x_l - μ_l)).
void Imputer::complete(std::span<const double> inputs, MatrixView<double> completions,
                       std::span<double> workspace) const {
  const Index n = n_inputs();
  const auto scratch = MatrixView<double>{workspace.data(), n + 2, n};
  const auto pull = scratch.row(n);
  const auto positions = scratch.row(n + 1);
  Index n_dead = 0;
  for (Index j = 0; j < n; ++j) {
    if (std::isnan(inputs[j])) positions[n_dead++] = double(j);
  }
  const auto dead = [&](Index k) { return Index(positions[k]); };
  as_eigen(completions).rowwise() = as_vector(inputs).transpose();

  const auto predictor = std::ranges::find(predictors, dead(0), &InputPredictor::input);
  if (n_dead == 1 && predictor != predictors.end()) {
    double expected = completions(0, predictor->input) = 0;
    predictor->model.apply(completions.row_range(0, 1), {&expected, 1, 1}, workspace);
    for (Index draw = 0; draw < n_completions; ++draw) {
      completions(draw, predictor->input) =
          expected + predictor->deviation * CompletionNoise(draw)();
    }
    return;
  }

  const MatrixView<double> lower = scratch.block(0, 0, n_dead, n_dead);
  for (Index a = 0; a < n_dead; ++a) {
    pull[a] = 0;
    for (Index j = 0; j < n; ++j) {
      if (!std::isnan(inputs[j])) pull[a] += precision(dead(a), j) * (inputs[j] - mean[j]);
    }
    for (Index b = 0; b <= a; ++b) lower(a, b) = precision(dead(a), dead(b));
  }
  require(cholesky(lower), "the model for dead readings is not positive definite");
  solve_lower(lower, {pull.data(), n_dead, 1});

  for (Index draw = 0; draw < n_completions; ++draw) {
    const auto out = completions.row(draw);
    CompletionNoise noise(draw);
    for (Index a = n_dead - 1; a >= 0; --a) {
      double value = noise() - pull[a];
      for (Index b = a + 1; b < n_dead; ++b) value -= lower(b, a) * (out[dead(b)] - mean[dead(b)]);
      out[dead(a)] = mean[dead(a)] + value / lower(a, a);
    }
  }
}

}  // namespace fewsense
