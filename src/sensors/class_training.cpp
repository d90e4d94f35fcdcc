#include "sensors/class_training.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "learning/calibration.hpp"
#include "learning/class_moments.hpp"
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
Matrix whitening(const ClassScatter& scatter) {
  Matrix covariance = scatter.shrunk(3e-3);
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
                        const ClassScatter& scatter, const ClassModel& model,
                        const Context& context) {
  const Stream stream(context.seed, "sensor network");
  const double n = double(n_rows);
  const double width = double(cells.cols());
  const bool is_linear = model.kind == Kind::logistic;
  std::vector<Index> widths = {cells.cols(), scatter.means.rows()};
  if (!is_linear) widths.insert(widths.begin() + 1, settings.hidden_units);

  const Matrix map = whitening(scatter);
  centre_columns(cells);
  const Matrix whitened = product(context, cells, map);
  // Jitter stands in for the rows that are lacking, so it grows with the inputs for each row.
  const std::vector jitter(cells.cols(), std::min(1.0, std::sqrt(width / n)));
  NoisyBatches batches(FloatMatrix(whitened.view()), jitter, stream.at(0));
  const Index steps = std::clamp(Index(settings.passes * n / double(batches.batch_rows())),
                                 settings.least_steps, settings.most_steps);
  const TrainingSchedule schedule =
      is_linear ? TrainingSchedule{{}, steps / 2, settings.logistic_rate, 0}
                : TrainingSchedule{{}, steps, settings.network_rate, model.shrinkage};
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

/// Its outputs are log-likelihoods, without the classes' shares.
Network fit_class_model(const Problem& problem, const Readings& readings,
                        std::span<const Index> rows, const ClassModel& model) {
  Matrix cells = readings.as_read(rows, Stream(problem.context.seed, "training noise"));
  const std::vector<int> labels = take_labels(problem.examples.labels, rows, cells.rows());
  const ClassScatter scatter(cells, labels, std::ssize(class_names(problem.examples)));
  if (model.kind == Kind::nearest_centroid) return nearest_centroid(scatter);
  if (model.kind == Kind::discriminant) return discriminant(scatter, model.shrinkage);
  return trained_network(std::move(cells), labels, std::ssize(rows), scatter, model,
                         problem.context);
}

/// The logs of the classes' shares of the rows, to a power. A class without rows is never the
/// answer.
std::vector<double> log_priors(const Problem& problem, double power) {
  const std::vector<Index> sizes = class_sizes(problem.examples);
  std::vector<double> logs = class_log_priors(problem.examples.labels, std::ssize(sizes));
  for (std::size_t c = 0; c < logs.size(); ++c) logs[c] = sizes[c] > 0 ? power * logs[c] : -1e9;
  return logs;
}

/// Calibrates each fold's held-out scores, and takes their losses as if each class were as common
/// as it counts. With known noise, a fold's rows are there several times over.
ClassTrial judged(const Problem& problem, const ClassModel& model, std::span<const Matrix> parts) {
  const auto folds = problem.validation.tuning_folds();
  std::vector<double> stacked;
  std::vector<int> labels;
  std::vector<Index> places;
  for (Index f = 0, first = 0; f < std::ssize(folds); first += std::ssize(folds[f++].test)) {
    stacked.insert(stacked.end(), parts[f].begin(), parts[f].end());
    for (Index i = 0; i < parts[f].rows(); ++i) {
      places.push_back(first + i % std::ssize(folds[f].test));
      labels.push_back(problem.examples.labels[problem.validation.tested_rows()[places.back()]]);
    }
  }
  const MatrixView<const double> scores{stacked.data(), std::ssize(labels), parts[0].cols()};
  const std::vector<double> shares = log_priors(problem, 1);
  const std::vector<double> counted = log_priors(problem, problem.class_power);
  ClassTrial trial{model, calibration_factor(scores, labels, shares)};
  trial.loss.rows.resize(problem.validation.tested_rows().size());
  const double total = as_vector(counted).array().exp().sum() * double(problem.noise_copies);
  const std::vector<double> losses = cross_entropies(scores, labels, trial.calibration, counted);
  for (Index i = 0; i < scores.rows; ++i) {
    trial.loss.rows[places[i]] +=
        std::exp(counted[labels[i]] - shares[labels[i]]) / total * losses[i];
  }
  return trial;
}

/// Ranks count as more complex than raw readings, for they close the gaps that part some classes.
auto complexity_of(const ClassTrial& trial) {
  return std::pair(trial.model.kind, trial.model.ranked);
}

}  // namespace

std::vector<ClassTrial> try_class_models(const Problem& problem, std::span<const Readings> readings,
                                         std::span<const ClassModel> models) {
  const auto folds = problem.validation.tuning_folds();
  const Index n_folds = std::ssize(folds);
  const bool any_ranked = std::ranges::any_of(models, &ClassModel::ranked);
  const std::vector<Readings> ranked = transformed(any_ranked ? readings : readings.first(0), true);
  std::vector<Matrix> scores(models.size() * folds.size());
  parallel_for(problem.context, std::ssize(scores), [&](Index task) {
    const Split& fold = folds[task % n_folds];
    const ClassModel& model = models[task / n_folds];
    const Readings& own = (model.ranked ? ranked : readings)[task % n_folds % std::ssize(readings)];
    scores[task] = outputs_of(fit_class_model(problem, own, fold.train, model),
                              own.as_read(fold.test, Stream(problem.context.seed, "test noise")));
  });
  std::vector<ClassTrial> trials(models.size());
  parallel_for(problem.context, std::ssize(models), [&](Index m) {
    trials[m] = judged(problem, models[m], std::span(scores).subspan(m * n_folds, n_folds));
  });
  return trials;
}

ClassTrial best_linear_model(const Problem& problem, std::span<const Readings> readings) {
  const int n_forms = std::ranges::any_of(readings, &Readings::is_skewed) ? 2 : 1;
  std::vector<ClassModel> models;
  for (int form = 0; form < n_forms; ++form) {
    for (const double shrinkage : settings.shrinkages) {
      models.push_back({Kind::discriminant, shrinkage, form == 1});
    }
    models.push_back({Kind::logistic, 0, form == 1});
  }
  return problem.validation.winner<ClassTrial>(try_class_models(problem, readings, models),
                                               complexity_of);
}

ClassTrial best_network(const Problem& problem, std::span<const Readings> readings, bool ranked) {
  std::vector<ClassModel> models;
  for (const double decay : settings.weight_decays)
    models.push_back({Kind::network, decay, ranked});
  return problem.validation.winner(try_class_models(problem, readings, models));
}

ClassTrial best_class_model(const Problem& problem, std::span<const Readings> readings,
                            bool or_network) {
  std::vector trials{best_linear_model(problem, readings)};
  if (or_network) trials.push_back(best_network(problem, readings, trials[0].model.ranked));
  return problem.validation.winner<ClassTrial>(trials, complexity_of);
}

Stages train_class_decoder(const Problem& problem, const Readings& readings,
                           const ClassTrial& trial, bool balanced, Summary& summary) {
  constexpr std::array names{"nearest centroid", "linear discriminant", "logistic regression",
                             "neural network"};
  const ClassModel& model = trial.model;
  summary.decoder = concat(names.at(std::size_t(model.kind)), model.ranked ? " on ranks" : "");
  summary.settings["calibration"] = trial.calibration;
  if (model.kind == Kind::discriminant) summary.settings["shrinkage"] = model.shrinkage;
  if (model.kind == Kind::network) summary.settings["weight_decay"] = model.shrinkage;
  Stages stages = problem.input_stages(readings);
  stages.models = {{fit_class_model(problem, readings, index_range(problem.n_rows()), model)}};
  stages.probabilities = {trial.calibration, log_priors(problem, balanced ? 0 : 1)};
  return stages;
}

}  // namespace fewsense::sensors
