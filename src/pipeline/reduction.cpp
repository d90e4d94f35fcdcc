#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/cpu/weighted_rows.hpp"
#include "pipeline/completion.hpp"

namespace fewsense {
namespace {

constexpr Index gathered_cells = 32;

/// What the dead inputs would add to the sums.
struct DeadPart {
  /// sums x modes: for a unit of each mode.
  MatrixView<double> along_modes;
  /// The variance of the rest.
  std::span<double> variances;
};

DeadPart dead_part(const Reduction& reduction, std::span<const double> inputs,
                   std::span<double>& workspace) {
  const Index n_sums = reduction.n_sums();
  const Index n_modes = std::ssize(reduction.mode_variances);
  const DeadPart part{take(workspace, n_sums, n_modes), take(workspace, n_sums)};
  as_eigen(part.along_modes).setZero();
  std::ranges::fill(part.variances, 0.0);
  const MatrixView<double> gathered = take(workspace, gathered_cells, n_sums);
  for (Index j = 0; j < reduction.n_inputs();) {
    Index count = 0;
    for (; j < reduction.n_inputs() && count < gathered_cells; ++j) {
      if (!std::isnan(inputs[j])) continue;
      auto weights = as_vector(gathered.row(count++));
      weights = as_vector(reduction.weights.row(j)).cast<double>();
      as_vector(part.variances) += reduction.residual_variances[j] * weights.cwiseAbs2();
    }
    multiply(transpose(gathered.row_range(0, count)), gathered.block(0, 0, count, n_modes),
             part.along_modes, 1.0, 1.0);
  }
  return part;
}

}  // namespace

Index Reduction::workspace_size() const {
  return n_inputs() + n_sums() * (2 + 2 * n_sums() + n_completions + gathered_cells);
}

void Reduction::check() const {
  require(!weights.empty() && std::ssize(residual_variances) == n_inputs() &&
              std::ssize(mode_variances) <= n_sums(),
          "the decoder's reduction does not fit its readings");
  for (const double variance : residual_variances) require_between("a variance", variance, 0, 1e30);
}

// With modes D and residual variance v, the modes' amounts have the precision
// diag(1 / variance) + D_live D_liveᵀ / v, and D_live D_liveᵀ = I - D_dead D_deadᵀ.
void Reduction::complete(std::span<const double> inputs, MatrixView<double> completions,
                         std::span<double> workspace) const {
  const auto live = take(workspace, n_inputs());
  const auto live_sums = take(workspace, n_sums());
  std::ranges::transform(inputs, live.begin(), [](double x) { return std::isnan(x) ? 0 : x; });
  std::ranges::fill(live_sums, 0.0);
  add_weighted_rows(live, weights, live_sums);
  as_eigen(completions).rowwise() = as_vector(live_sums).transpose();
  const Index n_modes = std::ssize(mode_variances);
  if (n_modes == 0) return;

  // The floor keeps the rounding of the modes from passing for evidence.
  const double residual = std::max(0.01, as_vector(residual_variances).mean());
  const DeadPart dead = dead_part(*this, inputs, workspace);
  const MatrixView<double> lower = take(workspace, n_modes, n_modes);
  const MatrixView<double> amounts = take(workspace, n_modes, n_completions);
  as_eigen(lower) = -as_eigen(dead.along_modes).topRows(n_modes) / residual;
  for (Index m = 0; m < n_modes; ++m) {
    const double signal = std::max(mode_variances[m] - residual, 0.01 * residual);
    lower(m, m) += (1 + 3e-7) / residual + 1 / signal;
    std::ranges::fill(amounts.row(m), live_sums[m] / residual);
  }
  require(cholesky(lower), "the model for dead readings is not positive definite");
  solve_lower(lower, amounts);
  for (Index draw = 0; draw < n_completions; ++draw) {
    CompletionNoise noise(draw);
    for (Index m = 0; m < n_modes; ++m) amounts(m, draw) += noise();
    for (Index s = 0; s < n_sums(); ++s) {
      completions(draw, s) += std::sqrt(dead.variances[s]) * noise();
    }
  }
  solve_lower(transpose(lower), amounts);
  multiply(transpose(amounts), transpose(dead.along_modes), completions, 1.0, 1.0);
}

}  // namespace fewsense
