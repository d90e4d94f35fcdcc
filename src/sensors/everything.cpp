#include "sensors/everything.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "learning/modes.hpp"
#include "sensors/gaussian.hpp"
#include "sensors/screening.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {
namespace {

/// The best columns of the pool, one after another, under no limits.
std::vector<Index> telling_columns(const Pool& pool, Index count) {
  ExplainedVariance objective(pool, 0.05);
  std::vector<Index> columns =
      pool.problem.rules.columns_of(best_in_turn(objective, pool.devices, count));
  columns.resize(std::min(count, std::ssize(columns)));
  return columns;
}

/// The modes stronger than any that white noise, as great as all after them, would have by chance
/// (Marchenko and Pastur 1967). The first is always counted.
Index n_above_noise(const CentredData& data, const Modes& modes) {
  const auto variances =
      (as_vector(data.variance()).array() * as_vector(data.scale()).array().square()).eval();
  const auto n_columns = double((variances > 0).count());
  const double edge = 1.1 * std::pow(1 + std::sqrt(n_columns / double(data.rows())), 2);
  double left = variances.sum();
  Index count = 0;
  for (const double singular_value : modes.singular_values) {
    const double variance = singular_value * singular_value / double(data.rows());
    left -= variance;
    if (count > 0 && variance * (n_columns - double(count)) < edge * left) break;
    ++count;
  }
  return count;
}

}  // namespace

bool needs_reduction(const Problem& problem) {
  return problem.rules.reads_everything() &&
         std::ssize(problem.rules.columns_of(problem.rules.allowed)) >
             settings.most_related_readings;
}

ReducedReadings::ReducedReadings(Problem& problem, bool is_field)
    : problem_(problem), is_field_(is_field) {
  CentredData data = problem.data;
  std::vector<double> scale(data.cols());
  for (const Index j : problem.rules.columns_of(problem.rules.allowed)) scale[j] = data.scale()[j];
  data.set_scale(scale);
  const Index n_modes = std::min({is_field ? settings.field_modes : settings.table_modes,
                                  1 + data.rows() / 8, 8 + 10'000'000 / data.cols()});
  const Modes modes = leading_modes(data, n_modes, problem.context, 1);
  // A field's modes of mere noise would claim to explain the cells that they were fitted to.
  const Index n_kept = is_field ? n_above_noise(data, modes) : modes.directions.rows();
  directions_ = FloatMatrix(modes.directions.view().row_range(0, n_kept));
  if (directions_.empty()) directions_ = FloatMatrix(1, data.cols());
  const FloatMatrix scores = data.combine_columns(directions_, problem.context);

  const auto add_readings = [&] {
    const Index size = scores.cols() + std::ssize(single_columns_);
    Readings& readings = readings_.emplace_back(Readings{.values = Matrix(data.rows(), size),
                                                         .noise = std::vector<double>(size),

                                                         .copies = problem.noise_copies});
    as_eigen(readings.values).leftCols(scores.cols()) = as_eigen(scores).cast<double>();
    as_eigen(readings.values).rightCols(size - scores.cols()) =
        as_eigen(data.read_columns(single_columns_, problem.context));
    for (Index m = 0; m < size; ++m) {
      readings.noise[m] = m >= scores.cols() ? problem.noise[single_columns_[m - scores.cols()]]
                                             : as_vector(directions_.row(m))
                                                   .cast<double>()
                                                   .cwiseProduct(as_vector(problem.noise))
                                                   .norm();
    }
  };
  if (is_field) {
    add_readings();
    return;
  }
  for (const auto& pool : gather_pools(problem)) {
    single_columns_ =
        telling_columns(*pool, std::min(settings.table_columns, 1 + data.rows() / 16));
    add_readings();
  }
}

std::span<const Readings> ReducedReadings::in_folds() const {
  return std::span(readings_).first(std::max<std::size_t>(1, readings_.size() - 1));
}

std::shared_ptr<const Decoder> ReducedReadings::decoder(Stages stages) const {
  const std::vector<Index> columns = problem_.rules.columns_of(problem_.rules.allowed);
  const Index n_modes = directions_.rows();
  Reduction& stage = stages.reduction.emplace(Reduction{
      FloatMatrix(std::ssize(columns), stages.imputer->n_inputs()), std::vector<double>(n_modes)});
  auto reduction = as_eigen(stage.weights);
  reduction.leftCols(n_modes) = as_eigen(directions_)(Eigen::all, columns).transpose();
  for (Index m = 0; m < std::ssize(single_columns_); ++m) {
    reduction(std::ranges::find(columns, single_columns_[m]) - columns.begin(), n_modes + m) = 1;
  }
  const Matrix& sums = readings_.back().values;
  auto variances = as_vector(stage.mode_variances);
  variances = as_eigen(sums).leftCols(n_modes).colwise().squaredNorm() / double(sums.rows());
  const CentredData& data = problem_.data;
  Standardiser standardiser;
  std::vector<double> spreads;
  for (Index k = 0; k < reduction.rows(); ++k) {
    const Index j = columns[k];
    const double explained =
        reduction.row(k).head(n_modes).cast<double>().cwiseAbs2().dot(variances);
    const double left = data.variance()[j] * data.scale()[j] * data.scale()[j] - explained;
    standardiser.mean.push_back(data.mean()[j]);
    standardiser.scale.push_back(data.scale()[j]);
    stage.residual_variances.push_back(std::max(0.0, left) + problem_.noise[j] * problem_.noise[j]);
    const double noise = data.scale()[j] > 0 ? problem_.noise[j] / data.scale()[j] : 0;
    spreads.push_back(std::sqrt(data.variance()[j] + noise * noise));
    if (!is_field_) continue;
    // The reading and the model's answer are weighed by their precisions.
    const double deviation = stages.values->deviations[j];
    const double weight =
        noise > 0 && deviation >= 0 ? 1 / (1 + std::pow(noise / deviation, 2)) : 1;
    stages.values->read.outputs.push_back(j);
    stages.values->read.weights.push_back(weight);
    stages.values->read.deviations.push_back(noise * std::sqrt(weight));
  }
  stages.limits = Limits::of_moments(standardiser.mean, spreads, data.rows());
  stages.transforms = {{std::move(standardiser)}};
  return std::make_shared<Pipeline>(std::move(stages));
}

void record_everything(const Problem& problem, Design& design) {
  problem.record({problem.rules.allowed}, design);
  if (design.measurements.sensors != index_range(problem.data.cols())) return;
  design.measurements = {.n_columns = problem.data.cols()};
  design.summary.sensors.devices.clear();
}

}  // namespace fewsense::sensors
