#include "learning/imputer.hpp"

#include <algorithm>
#include <cmath>

#include "core/linalg.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/random.hpp"
#include "learning/moments.hpp"

namespace fewsense {

bool any_missing(std::span<const double> inputs) {
  // With no early exit, the loop is vectorised.
  double found = 0;
  for (const double input : inputs) found = std::isnan(input) ? 1 : found;
  return found != 0;
}

bool all_missing(std::span<const double> inputs) {
  return std::ranges::all_of(inputs, [](double input) { return std::isnan(input); });
}

Imputer Imputer::fit(MatrixView<const double> inputs, const Context& context) {
  const Index n = inputs.cols;
  Matrix centred(inputs);
  std::vector<double> mean = centre_columns(centred);
  Matrix covariance = second_moments(centred, context);
  // With few rows the sample covariance claims that the live inputs fix the dead ones.
  const double ridge = 1e-4 + 0.1 * double(n) / double(inputs.rows);
  for (Index j = 0; j < n; ++j) {
    covariance(j, j) += covariance(j, j) > 0 ? ridge * covariance(j, j) : 1e-12;
  }
  return of_covariance(std::move(mean), std::move(covariance));
}

Imputer Imputer::of_covariance(std::vector<double> mean, Matrix covariance) {
  require(cholesky(covariance), "the readings are too large for their covariance to be finite");
  Matrix precision(covariance.rows(), covariance.rows());
  for (Index j = 0; j < precision.rows(); ++j) precision(j, j) = 1;
  solve_cholesky(covariance, precision);
  return {std::move(mean), std::move(precision)};
}

void Imputer::check(Index n) const {
  require(n_inputs() == n && precision.rows() == n && precision.cols() == n,
          "the model for dead readings has the wrong size");
}

double Imputer::widening(std::span<const double> inputs) const {
  double squared_distance = 0;
  for (Index i = 0; i < n_inputs(); ++i) {
    double pull = 0;
    for (Index j = 0; j < n_inputs(); ++j) pull += precision(i, j) * (inputs[j] - mean[j]);
    squared_distance += pull * (inputs[i] - mean[i]);
  }
  // Gaussian inputs pass this about once in 10,000, so ordinary rows all get the same deviations.
  const auto n = double(n_inputs());
  const double usual = n + std::sqrt(20 * n) + 10;
  return squared_distance > usual ? std::sqrt(1 + (squared_distance - usual) / n) : 1;
}

// With precision P, the dead block d given the live one l has precision P_dd = L Lᵀ and mean
// μ_d - P_dd⁻¹ P_dl (x_l - μ_l). So a draw is μ_d + L⁻ᵀ (z - L⁻¹ P_dl (x_l - μ_l)).
MatrixView<const double> Imputer::complete(std::span<const double> inputs,
                                           std::span<double> workspace) const {
  const Index n = n_inputs();
  const auto completions = take(workspace, n_completions, n);
  const auto scratch = take(workspace, n + 2, n);
  const auto pull = scratch.row(n);
  const auto positions = scratch.row(n + 1);
  Index n_dead = 0;
  for (Index j = 0; j < n; ++j) {
    if (std::isnan(inputs[j])) positions[n_dead++] = double(j);
  }
  const auto dead = [&](Index k) { return Index(positions[k]); };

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
    std::ranges::copy(inputs, out.begin());
    Random random(Stream(0, "completions").at(draw / 2));
    for (Index a = n_dead - 1; a >= 0; --a) {
      double value = (draw % 2 == 0 ? 1 : -1) * random.normal() - pull[a];
      for (Index b = a + 1; b < n_dead; ++b) value -= lower(b, a) * (out[dead(b)] - mean[dead(b)]);
      out[dead(a)] = mean[dead(a)] + value / lower(a, a);
    }
  }
  return completions;
}

}  // namespace fewsense
