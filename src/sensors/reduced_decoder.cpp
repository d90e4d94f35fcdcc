#include "sensors/reduced_decoder.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/cpu/weighted_rows.hpp"

namespace fewsense::sensors {
namespace {

constexpr Index n_draws = Imputer::n_completions;
constexpr Index gathered_cells = 32;

/// What the dead cells would add to the sums.
struct DeadPart {
  /// sums x modes: for a unit of each mode.
  MatrixView<double> along_modes;
  /// The variance of the rest.
  std::span<double> variances;
};

DeadPart dead_part(const ReducedDecoder& decoder, std::span<const double> readings,
                   std::span<double>& workspace) {
  const Index n_sums = decoder.reduction.cols();
  const Index n_modes = std::ssize(decoder.mode_variances);
  const DeadPart part{take(workspace, n_sums, n_modes), take(workspace, n_sums)};
  as_eigen(part.along_modes).setZero();
  std::ranges::fill(part.variances, 0.0);
  const MatrixView<double> gathered = take(workspace, gathered_cells, n_sums);
  for (Index j = 0; j < decoder.n_readings();) {
    Index count = 0;
    for (; j < decoder.n_readings() && count < gathered_cells; ++j) {
      if (!std::isnan(readings[j])) continue;
      auto weights = as_vector(gathered.row(count++));
      weights = as_vector(decoder.reduction.row(j)).cast<double>();
      as_vector(part.variances) += decoder.residual_variances[j] * weights.cwiseAbs2();
    }
    multiply(transpose(gathered.row_range(0, count)), gathered.block(0, 0, count, n_modes),
             part.along_modes, 1.0, 1.0);
  }
  return part;
}

/// Fills `draws` (draws x sums) from the sums of the live cells. Neighbours get opposite noise.
// With modes D and residual variance v, the modes' amounts have the precision
// diag(1 / variance) + D_live D_liveᵀ / v, and D_live D_liveᵀ = I - D_dead D_deadᵀ.
void draw_sums(const ReducedDecoder& decoder, std::span<const double> readings,
               std::span<const double> live_sums, MatrixView<double> draws,
               std::span<double> workspace) {
  // The floor keeps the rounding of the modes from passing for evidence.
  const double residual = std::max(0.01, as_vector(decoder.residual_variances).mean());
  const Index n_modes = std::ssize(decoder.mode_variances);
  const DeadPart dead = dead_part(decoder, readings, workspace);
  const MatrixView<double> lower = take(workspace, n_modes, n_modes);
  const MatrixView<double> amounts = take(workspace, n_modes, n_draws);
  as_eigen(lower) = -as_eigen(dead.along_modes).topRows(n_modes) / residual;
  for (Index m = 0; m < n_modes; ++m) {
    const double signal = std::max(decoder.mode_variances[m] - residual, 0.01 * residual);
    lower(m, m) += (1 + 3e-7) / residual + 1 / signal;
    std::ranges::fill(amounts.row(m), live_sums[m] / residual);
  }
  require(cholesky(lower), "the model for dead readings is not positive definite");
  solve_lower(lower, amounts);
  for (Index draw = 0; draw < n_draws; ++draw) {
    Random random(Stream(0, "completions").at(draw / 2));
    const double sign = draw % 2 == 0 ? 1 : -1;
    for (Index m = 0; m < n_modes; ++m) amounts(m, draw) += sign * random.normal();
    for (Index s = 0; s < draws.cols; ++s) {
      draws(draw, s) = live_sums[s] + sign * std::sqrt(dead.variances[s]) * random.normal();
    }
  }
  solve_lower(transpose(lower), amounts);
  multiply(transpose(amounts), transpose(dead.along_modes), draws, 1.0, 1.0);
}

void copy_live_readings(std::span<const Index> outputs, std::span<const double> readings,
                        std::span<double> values, std::span<double> deviations) {
  for (std::size_t j = 0; j < outputs.size(); ++j) {
    if (std::isnan(readings[j])) continue;
    values[outputs[j]] = readings[j];
    if (!deviations.empty()) deviations[outputs[j]] = 0;
  }
}

}  // namespace

Index ReducedDecoder::workspace_size() const {
  const Index n_sums = reduction.cols();
  return n_readings() + n_sums * (2 + 2 * n_sums + 2 * n_draws + gathered_cells) +
         inner->workspace_size();
}

bool ReducedDecoder::decode_one(std::span<const double> readings, std::span<double> values,
                                std::span<double> deviations, std::span<double> workspace) const {
  const auto cells = take(workspace, n_readings());
  for (Index j = 0; j < n_readings(); ++j) {
    cells[j] = std::isnan(readings[j]) ? 0 : (readings[j] - mean[j]) * scale[j];
  }
  MatrixView<double> sums = take(workspace, 1, reduction.cols());
  as_eigen(sums).setZero();
  add_weighted_rows(cells, reduction, sums.row(0));
  if (any_missing(readings)) {
    const auto live_sums = sums.row(0);
    sums = take(workspace, n_draws, sums.cols);
    draw_sums(*this, readings, live_sums, sums, workspace);
  }
  inner->answer({sums, all_missing(readings)}, values, deviations, workspace);
  copy_live_readings(read_outputs, readings, values, deviations);
  return true;
}

void ReducedDecoder::decode_block(const Data& readings, Index begin, Index end,
                                  Answers& answers) const {
  const Index n = end - begin;
  constexpr Index width = 512;
  Matrix sums(n, reduction.cols());
  Matrix room(n, width);
  for (Index left = 0; left < n_readings(); left += width) {
    const auto tile = room.view().block(0, 0, n, std::min(width, n_readings() - left));
    readings.read_block(begin, left, tile, std::span(mean).subspan(left, tile.cols));
    Matrix weights(reduction.view().row_range(left, left + tile.cols));
    as_eigen(weights).array().colwise() *= as_vector(scale).segment(left, tile.cols).array();
    multiply(tile, weights, sums, 1.0, 1.0);
  }
  std::vector<double> workspace(workspace_size());
  Matrix sample(1, std::ssize(read_outputs));
  for (Index i = 0; i < n; ++i) {
    const Index row = begin + i;
    if (any_missing(sums.row(i))) {
      Decoder::decode_block(readings, row, row + 1, answers);
      continue;
    }
    const auto deviations =
        answers.deviations.empty() ? std::span<double>() : answers.deviations.row(row);
    readings.read_block(row, 0, sample.view());
    inner->answer({sums.view().row_range(i, i + 1)}, answers.values.row(row), deviations,
                  workspace);
    copy_live_readings(read_outputs, sample.row(0), answers.values.row(row), deviations);
  }
}

Record ReducedDecoder::write() const {
  Record record = Record::of(*this);
  record.set("inner", inner->write());
  return record;
}

void ReducedDecoder::check_parts() const {
  const auto is_output = [&](Index output) { return 0 <= output && output < n_outputs(); };
  const auto one_each = [&](const auto& values) { return std::ssize(values) == n_readings(); };
  require(one_each(mean) && one_each(scale) && one_each(residual_variances) &&
              reduction.cols() == inner->n_readings() && !mode_variances.empty() &&
              std::ssize(mode_variances) <= reduction.cols() &&
              (read_outputs.empty() || one_each(read_outputs)) &&
              std::ranges::all_of(read_outputs, is_output),
          "the decoder's reduction does not fit its readings");
  for (const double variance : residual_variances) require_between("a variance", variance, 0, 1e30);
}

}  // namespace fewsense::sensors
