#include "sensors/class_training.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "learning/calibration.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"

namespace fewsense::sensors {
namespace {

using Kind = ClassModel::Kind;

struct Scatter {
  Scatter(Matrix cells, std::span<const int> labels, Index n_classes)
      : shares(n_classes),
        mean(centre_columns(cells)),
        means(centre_classes(cells, labels, n_classes)),
        between(means),
        within(lower_second_moments(cells)) {
    for (const int label : labels) shares[label] += 1 / double(cells.rows());

    as_eigen(between).array().colwise() *= as_vector(shares).array().sqrt();
  }

  /// The covariance within classes, made definite.
  Matrix shrunk(double shrinkage) const {
    Matrix covariance = within;
    for (Index j = 0; j < within.rows(); ++j) {
      const double total = within(j, j) + as_eigen(between).col(j).squaredNorm();
      covariance(j, j) += total > 1e-24 ? shrinkage * within(j, j) + 1e-9 * total : 1;
    }
    return covariance;
  }

  Matrix factor(double shrinkage) const {
    Matrix lower = shrunk(shrinkage);
    require(cholesky(lower), "the readings' covariance is not finite");
    return lower;
  }

  std::vector<double> shares;
  std::vector<double> mean;
  /// classes x columns, about `mean`.
  Matrix means;
  /// The covariance between classes is betweenᵀ between.
  Matrix between;
  /// The lower triangle.
  Matrix within;
};

Matrix fisher_directions(const Scatter& scatter) {
  const Index n_present = std::ranges::count_if(scatter.shares, [](double s) { return s > 0; });
  const Index count = std::clamp<Index>(n_present - 1, 1, scatter.means.cols());
  Matrix directions = separating_directions(scatter.factor(0), scatter.between, count);
  for (Index d = 0; d < count; ++d) {
    auto direction = as_vector(directions.row(d));
    direction /=
        direction.dot(as_vector(scatter.means.row(0))) > 0 ? -direction.norm() : direction.norm();
  }
  return directions;
}

/// Minus half the squared distance to each class's mean, less what all classes share. `weights` is
/// the distance's matrix times the means: columns x classes.
Network distance_scores(const Scatter& scatter, const Matrix& weights) {
  Layer layer{FloatMatrix(weights.view()), FloatMatrix(1, weights.cols())};
  for (Index c = 0; c < weights.cols(); ++c) {
    const auto midpoint = as_vector(scatter.mean) + as_vector(scatter.means.row(c)) / 2;
    layer.bias(0, c) = float(-as_eigen(weights).col(c).dot(midpoint));
  }
  return {{std::move(layer)}};
}

Network nearest_centroid(const Scatter& scatter) {
  const Matrix directions = fisher_directions(scatter);
  const auto w = as_eigen(directions);
  Matrix weights(w.cols(), scatter.means.rows());
  as_eigen(weights) = w.transpose() * (w * as_eigen(scatter.means).transpose());
  // One factor on all the scores changes no answer, and keeps them where calibration looks.
  as_eigen(weights) /=
      (w * as_eigen(scatter.shrunk(0)).selfadjointView<Eigen::Lower>() * w.transpose()).trace() /
      double(w.rows());
  return distance_scores(scatter, weights);
}

Network discriminant(const Scatter& scatter, double shrinkage) {
  Matrix weights = scatter.means.transposed();
  solve_cholesky(scatter.factor(shrinkage), weights);
  return distance_scores(scatter, weights);
}

/// A map under which the classes are about round, and the cells have unit variance overall.
Matrix whitening(const Scatter& scatter) {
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
                        const Scatter& scatter, const ClassModel& model, const Context& context) {
  const Stream stream(context.seed, "sensor network");
  const double n = double(n_rows);
  const double width = double(cells.cols());
  NetworkOptions options{.hidden = {128}, .learning_rate = 0.04, .weight_decay = model.shrinkage};
  options.steps = Index(std::clamp(25 * n / double(options.batch_rows), 300.0, 3000.0));
  if (model.kind == Kind::logistic)
    options = {.hidden = {}, .steps = options.steps / 2, .learning_rate = 0.1, .weight_decay = 0};

  const Matrix map = whitening(scatter);
  centre_columns(cells);
  const Matrix whitened = product(context, cells, map);
  // Jitter stands in for the rows that are lacking, so it grows with the inputs for each row.
  const std::vector jitter(cells.cols(), std::min(1.0, std::sqrt(width / n)));
  const Index copies =
      std::clamp<Index>(std::min<Index>(40'000, 2'000'000 / cells.cols()) / cells.rows(), 1, 64);
  const FloatMatrix features(noisy_copies(whitened, jitter, copies, stream.at(0)).view());
  Network network =
      train_classifier(features, take_labels(labels, index_range(cells.rows()), features.rows()),
                       scatter.means.rows(), options, stream.at(1), context);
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
Network fit_class_model(const Study& study, const Readings& readings, std::span<const Index> rows,
                        const ClassModel& model) {
  Matrix cells = readings.as_read(rows, Stream(study.context.seed, "training noise"));
  const std::vector<int> labels = take_labels(study.examples.labels, rows, cells.rows());
  const Scatter scatter(cells, labels, std::ssize(class_names(study.examples)));
  if (model.kind == Kind::nearest_centroid) return nearest_centroid(scatter);
  if (model.kind == Kind::discriminant) return discriminant(scatter, model.shrinkage);
  return trained_network(std::move(cells), labels, std::ssize(rows), scatter, model, study.context);
}

/// The logs of the classes' shares of the rows, to a power. A class without rows is never the
/// answer.
std::vector<double> log_priors(const Study& study, double power) {
  const std::vector<Index> sizes = class_sizes(study.examples);
  std::vector<double> logs = class_log_priors(study.examples.labels, std::ssize(sizes));
  for (std::size_t c = 0; c < logs.size(); ++c) logs[c] = sizes[c] > 0 ? power * logs[c] : -1e9;
  return logs;
}

/// Calibrates held-out scores, and takes their losses as if each class were as common as it counts.
void judge_scores(const Study& study, MatrixView<const double> scores, std::span<const int> labels,
                  ClassTrial& trial) {
  const std::vector<double> shares = log_priors(study, 1);
  const std::vector<double> counted = log_priors(study, study.class_power);
  trial.calibration = calibration_factor(scores, labels, shares);

  const double total = as_vector(counted).array().exp().sum();
  for (Index i = 0; i < scores.rows; ++i) {
    const double weight = std::exp(counted[labels[i]] - shares[labels[i]]) / total;
    trial.row_losses.push_back(weight * cross_entropy(scores.row_range(i, i + 1),
                                                      labels.subspan(i, 1), trial.calibration,
                                                      counted));
  }
  trial.loss = as_vector(trial.row_losses).mean();
}

}  // namespace

Matrix fisher_directions(const Matrix& cells, std::span<const int> labels, Index n_classes) {
  return fisher_directions(Scatter(cells, labels, n_classes));
}

ClassTrial least_loss(std::span<const ClassTrial> trials) {
  return std::ranges::min(trials, {}, &ClassTrial::loss);
}

bool ClassTrial::clearly_beats(const ClassTrial& simpler) const {
  const Eigen::ArrayXd lead = as_vector(simpler.row_losses) - as_vector(row_losses);
  const double standard_error = std::sqrt((lead - lead.mean()).square().mean() / double(n_tested));
  // The last term stops a handful of rows from deciding, however alike their losses.
  return lead.mean() > standard_error + 4 / double(n_tested);
}

std::vector<ClassTrial> try_class_models(const Study& study, std::span<const Readings> readings,
                                         std::span<const ClassModel> models) {
  const auto folds = study.tuning_folds();
  const Index n_folds = std::ssize(folds);
  std::vector<Matrix> scores(models.size() * folds.size());
  parallel_for(study.context, std::ssize(scores), [&](Index task) {
    const Split& fold = folds[task % n_folds];
    const Readings& own = readings[task % n_folds % std::ssize(readings)];
    scores[task] = fit_class_model(study, own, fold.train, models[task / n_folds])
                       .apply(own.as_read(fold.test, Stream(study.context.seed, "test noise")));
  });
  std::vector<ClassTrial> trials(models.size());
  parallel_for(study.context, std::ssize(models), [&](Index m) {
    ClassTrial& trial = trials[m] = {models[m]};
    std::vector<double> stacked;
    std::vector<int> labels;
    for (Index f = 0; f < n_folds; ++f) {
      const Matrix& part = scores[m * n_folds + f];
      stacked.insert(stacked.end(), part.begin(), part.end());
      std::ranges::copy(take_labels(study.examples.labels, folds[f].test, part.rows()),
                        std::back_inserter(labels));
      trial.n_tested += std::ssize(folds[f].test);
    }
    const MatrixView<const double> all{stacked.data(), std::ssize(labels), scores[0].cols()};
    judge_scores(study, all, labels, trial);
  });
  return trials;
}

ClassTrial best_class_model(const Study& study, std::span<const Readings> readings,
                            bool or_network) {
  std::vector<ClassModel> models(networks.begin(), or_network ? networks.end() : networks.begin());
  const std::size_t n_networks = models.size();
  models.push_back({Kind::logistic});
  for (const double shrinkage : {0.5, 0.1, 0.01, 1e-4})
    models.push_back({Kind::discriminant, shrinkage});
  const std::vector<ClassTrial> trials = try_class_models(study, readings, models);
  ClassTrial best = least_loss(std::span(trials).subspan(n_networks + 1));
  if (trials[n_networks].clearly_beats(best)) best = trials[n_networks];
  if (!or_network) return best;
  const ClassTrial network = least_loss(std::span(trials).first(n_networks));
  return network.clearly_beats(best) ? network : best;
}

std::shared_ptr<const InputDecoder> train_class_decoder(const Study& study,
                                                        const Readings& readings,
                                                        const ClassTrial& trial, bool balanced) {
  const std::vector<Index> rows = index_range(study.n_rows());
  auto decoder = std::make_shared<ClassDecoder>();
  decoder->inputs = {
      readings.mean, readings.scale,
      Imputer::fit(readings.as_read(rows, Stream(study.context.seed, "training noise")),
                   study.context)};
  decoder->network = fit_class_model(study, readings, rows, trial.model);
  decoder->network.scale_outputs(trial.calibration);
  decoder->log_priors = log_priors(study, balanced ? 0 : 1);
  as_vector(decoder->network.layers.back().bias.row(0)) +=
      as_vector(decoder->log_priors).cast<float>();
  return decoder;
}

}  // namespace fewsense::sensors
