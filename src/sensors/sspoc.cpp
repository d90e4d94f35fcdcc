#include "sensors/sspoc.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "learning/class_moments.hpp"
#include "learning/modes.hpp"
#include "learning/sampling.hpp"
#include "sensors/basis_pursuit.hpp"
#include "sensors/gaussian.hpp"
#include "sensors/screening.hpp"

namespace fewsense::sensors {
namespace {

std::vector<double> column_weights(const Rules& rules, Index n_columns) {
  std::vector<double> weights(n_columns, INFINITY);
  for (const Index column : rules.columns_of(rules.allowed)) weights[column] = 1;
  // Installed sensors are as good as free.
  for (const Index column : rules.columns_of(rules.required)) weights[column] = 1e-6;
  return weights;
}

/// The devices whose rows of s reach the threshold, the largest first.
Devices largest_rows(const Rules& rules, const Matrix& weights, double threshold) {
  Devices support;
  std::vector<double> sizes;
  for (const Index device : rules.allowed) {
    double square = 0;
    for (const Index j : rules.columns[device]) square += as_vector(weights.row(j)).squaredNorm();
    if (std::sqrt(square) < threshold) continue;
    support.push_back(device);
    sizes.push_back(square);
  }
  Devices order = top_indices(sizes, std::ssize(sizes));
  for (Index& position : order) position = support[position];
  return order;
}

Devices sensors_from_weights(const Problem& problem, std::span<const Index> rows,
                             const Matrix& weights, Index n_modes, Index n_classes) {
  const Rules& rules = problem.rules;
  const double share = rules.reads_everything() ? 1 / double(2 * n_classes * n_modes) : 1e-9;
  const Devices support = largest_rows(rules, weights, share * as_eigen(weights).norm());
  Devices design = Search{rules, rules.allowed, problem.context}.forward(nullptr, support);
  const Index n_leading = Search{rules, {}, problem.context}.n_leading(design, support);
  if (n_leading == std::ssize(design)) return design;

  Devices candidates = design;
  const auto promising = gather_pool(problem, rows);
  for (const Index device : promising->devices) {
    if (std::ranges::count(design, device) == 0) candidates.push_back(device);
  }
  const Pool pool(problem, pool_rows(problem, rows), std::move(candidates));
  ClassSeparation objective(pool, ClassMeans(pool), 0.1);
  design.resize(n_leading);
  return pool.search().forward(&objective, design);
}

}  // namespace

SspocResult run_sspoc(Problem& problem, std::optional<Index> n_modes, double coupling) {
  require_between("coupling", coupling, 0, 1e6);
  const Index n_classes = std::ssize(class_names(problem.examples));
  const Modes modes =
      modes_for_sensors(problem.data, n_modes,
                        std::max(problem.rules.expected_count(), n_classes - 1), problem.context);
  const Index rank = modes.directions.rows();
  const Matrix scores = mode_scores(problem.data, modes, problem.context);
  const std::vector<double> costs = column_weights(problem.rules, problem.data.cols());

  const auto solve = [&](std::span<const Index> rows) {
    const std::vector<int> labels = take_labels(problem.examples.labels, rows, std::ssize(rows));
    const Matrix goals = unit_discriminants({take_rows(scores, rows), labels, n_classes});
    Matrix weights = basis_pursuit(modes.directions, goals, costs, coupling, problem.context);
    Devices devices = sensors_from_weights(problem, rows, weights, rank, n_classes);
    return SspocResult{std::move(devices), std::move(weights)};
  };
  SspocResult result = solve(index_range(problem.n_rows()));
  // The labels reach the sensors only through the few numbers of the directions. With many rows for
  // each, the folds can share the sensors without flattering them.
  std::vector<Readings> readings;
  if (problem.n_rows() >= 20 * rank) {
    readings.push_back(problem.readings(result.devices));
  } else {
    if (rank * n_classes > 2000) problem.validation.tune_on_last(1);
    for (const Split& fold : problem.validation.tuning_folds())
      readings.push_back(problem.readings(solve(fold.train).devices));
  }
  const std::array<ClassModel, 1> model{{{ClassModel::Kind::nearest_centroid}}};
  result.trial = try_class_models(problem, readings, model)[0];
  return result;
}

}  // namespace fewsense::sensors
