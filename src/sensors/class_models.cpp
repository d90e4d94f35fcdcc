#include "sensors/class_models.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "learning/class_moments.hpp"
#include "learning/even_ranks.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {
namespace {

using Kind = ClassModel::Kind;

/// Minus half the squared distance to each class's mean, less what all classes share. `weights` is
/// the distance's matrix times the means: columns x classes.
Network distance_scores(const ClassScatter& scatter, const Matrix& weights) {
  Layer layer{FloatMatrix(weights.view()), FloatMatrix(1, weights.cols())};
  for (Index c = 0; c < weights.cols(); ++c) {
    const auto midpoint = as_vector(scatter.mean) + as_vector(scatter.means.row(c)) / 2;
    layer.bias(0, c) = float(-as_eigen(weights).col(c).dot(midpoint));
  }
  return {{std::move(layer)}};
}

Network nearest_centroid(const ClassScatter& scatter) {
  const Matrix directions = unit_discriminants(scatter);
  const auto w = as_eigen(directions);
  Matrix weights(w.cols(), scatter.means.rows());
  as_eigen(weights) = w.transpose() * (w * as_eigen(scatter.means).transpose());
  // One factor on all the scores changes no answer, and keeps them where calibration looks.
  as_eigen(weights) /= (w * as_eigen(scatter.shrunk(0)) * w.transpose()).trace() / double(w.rows());
  return distance_scores(scatter, weights);
}

Network discriminant(const ClassScatter& scatter, double shrinkage) {
  Matrix weights = scatter.means.transposed();
  solve_cholesky(factorised(scatter.shrunk(shrinkage)), weights);
  return distance_scores(scatter, weights);
}

/// A map under which the classes are about round, and the cells have unit variance overall.
Matrix whitening(const ClassScatter& scatter, double shrinkage) {
  Matrix covariance = scatter.shrunk(shrinkage);
  // A direction in which no class varies must not dwarf the others.
  multiply(transpose(scatter.between), scatter.between, covariance, 0.01, 1.0);
  require(cholesky(covariance), "the readings' covariance is not finite");
  Matrix map(covariance.rows(), covariance.rows());
  as_eigen(map).setIdentity();
  solve_lower(transpose(covariance), map);
  const double between = (as_eigen(scatter.between) * as_eigen(map)).squaredNorm();
  as_eigen(map) /= std::sqrt(1 + between / double(map.rows()));
  return map;
}

Network trained_network(Matrix cells, std::span<const int> labels, Index n_rows,
                        const ClassScatter& scatter, const ClassModel& model, Index most_units,
                        const Context& context) {
  const Stream stream(context.seed, "sensor network");
  const double n = double(n_rows);
  const double width = double(cells.cols());
  const NetworkSettings& plan = model.network;
  const bool is_linear = model.kind == Kind::logistic;
  std::vector<Index> widths = {cells.cols(), scatter.means.rows()};
  if (!is_linear && most_units > 0)
    widths.insert(widths.begin() + 1, std::min(plan.hidden_units, most_units));

  const Matrix map = whitening(scatter, plan.shrinkage);
  centre_columns(cells);
  const Matrix whitened = product(context, cells, map);
  const std::vector jitter(cells.cols(), std::min(1.0, plan.jitter * std::sqrt(width / n)));
  NoisyBatches batches(FloatMatrix(whitened.view()), jitter, stream.at(0));
  const Index steps = std::clamp(Index(plan.passes * n / double(batches.batch_rows())),
                                 settings.least_steps, settings.most_steps);
  const TrainingSchedule schedule =
      is_linear ? TrainingSchedule{{}, steps / 2, settings.logistic_rate, 0}
                : TrainingSchedule{{}, steps, plan.learning_rate, plan.weight_decay};
  Network network =
      train_classifier(batches, labels, Network::random(widths, stream.at(1)), schedule, context);
  Layer& first = network.layers.front();
  const Matrix weights = product(context, map, Matrix(first.weights.view()));
  first.weights = FloatMatrix(weights.view());
  as_eigen(first.bias) -= (as_vector(scatter.mean).transpose() * as_eigen(weights)).cast<float>();
  for (Index c = 0; c < network.n_outputs(); ++c) {
    if (scatter.shares[c] > 0)
      network.layers.back().bias(0, c) -= float(std::log(scatter.shares[c]));
  }
  return network;
}

/// With no more centres than the rows leave time for.
RadialBasis fitted_kernel_machine(const Matrix& cells, const Targets& targets,
                                  KernelSettings kernel, Index most_centres,
                                  const Context& context) {
  kernel.n_centres = std::min({kernel.n_centres, most_centres,
                               Index(std::sqrt(settings.most_kernel_work / double(cells.rows())))});
  return train_kernel_machine(cells, targets, kernel, Stream(context.seed, "kernel"), context);
}

}  // namespace

Readings transformed(const Readings& readings, Transform transform) {
  Readings result = readings.transformed(transform == Transform::normal_scores);
  if (transform == Transform::ranks) {
    result.ranks =
        even_ranks(readings.as_read(index_range(readings.values.rows()), Stream(0, "ranks")));
  }
  return result;
}

std::string_view ClassModel::name() const {
  return std::array{"nearest centroid", "linear discriminant", "logistic regression",
                    "neural network",   "kernel machine",      "boosted trees",
                    "extra trees"}
      .at(std::size_t(kind));
}

ClassSizes sizes_in_room(const Problem& problem, const Readings& readings, Transform transform) {
  return class_model_sizes(problem.room.left_by(readings, transform != Transform::none),
                           std::ssize(class_names(problem.examples)));
}

Map fit_class_model(const Problem& problem, const Readings& readings, std::span<const Index> rows,
                    const ClassModel& model) {
  const Context& context = problem.context;
  const Index n_classes = std::ssize(class_names(problem.examples));
  Matrix cells = readings.model_inputs(rows, Stream(context.seed, "training noise"));
  const std::vector<int> labels = take_labels(problem.examples.labels, rows, cells.rows());
  const ClassSizes most = model.is_pilot ? ClassSizes{any_room, any_room, any_room}
                                         : sizes_in_room(problem, readings, model.transform);
  if (model.includes_priors()) {
    // A few centres or trees have no use for very many rows.
    const Index most_rows = model.kind != Kind::kernel_machine
                                ? settings.most_model_rows
                                : std::min(settings.most_model_rows,
                                           settings.rows_for_a_centre * model.kernel.n_centres);
    const std::vector<Index> some = sample_rows(index_range(cells.rows()), labels, most_rows,
                                                Stream(context.seed, "some rows"));
    const Targets targets =
        Targets::of_classes(take_labels(labels, some, std::ssize(some)), n_classes);
    cells = take_rows(cells, some);
    if (model.kind == Kind::kernel_machine)
      return {fitted_kernel_machine(cells, targets, model.kernel,
                                    std::max<Index>(1, most.n_centres), context)};
    if (model.kind == Kind::boosted_trees) {
      return {train_boosted_trees(cells, targets, settings.boosting,
                                  Stream(context.seed, "boosting"), context)};
    }
    ForestSettings forest = forest_within(most.forest_bytes, settings.forest, 0);
    forest.most_trees = model.n_trees;
    return {train_forest(cells, targets, forest, Stream(context.seed, "forest"), context)};
  }
  const ClassScatter scatter(cells, labels, n_classes);
  if (model.kind == Kind::nearest_centroid) return {nearest_centroid(scatter)};
  if (model.kind == Kind::discriminant) return {discriminant(scatter, model.shrinkage)};
  return {trained_network(std::move(cells), labels, std::ssize(rows), scatter, model, most.n_units,
                          context)};
}

void scale_scores(Map& fitted, double factor) {
  if (auto* const network = std::get_if<Network>(&fitted.stage)) network->scale_outputs(factor);
  if (auto* const kernel = std::get_if<RadialBasis>(&fitted.stage))
    as_eigen(kernel->weights) *= factor;
  if (auto* const forest = std::get_if<Forest>(&fitted.stage)) forest->factor *= factor;
}

}  // namespace fewsense::sensors
