#include "sensors/ridge.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {
namespace {

constexpr std::array ridges{1e-13, 1e-12, 1e-11, 1e-10, 1e-9, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 3e-4,
                            1e-3,  3e-3,  1e-2,  3e-2,  0.1,  0.3,  1.0,  3.0,  10.0, 1e3};

/// The quantities in the rows, repeated in turn up to `length`.
Matrix repeated_rows(const Matrix& quantities, std::span<const Index> rows, Index length) {
  std::vector<Index> repeated(length);
  for (Index i = 0; i < length; ++i) repeated[i] = rows[i % std::ssize(rows)];
  return take_rows(quantities, repeated);
}

Eigenpairs covariance_axes(const Matrix& centred) {
  Eigenpairs axes = symmetric_eigen(lower_second_moments(centred));
  as_vector(axes.values) = as_vector(axes.values).cwiseMax(0);
  return axes;
}

/// Half way to whitening: the weak directions of the readings count, but less than the strong.
Matrix kernel_metric(Matrix cells, double sharpness) {
  centre_columns(cells);
  const Eigenpairs axes = covariance_axes(cells);
  const Eigen::ArrayXd deviations =
      (as_vector(axes.values).array() + 1e-6 * axes.values[0] + 1e-100).sqrt();
  Matrix metric = axes.vectors.transposed();
  as_eigen(metric).array().rowwise() *=
      (sharpness / deviations.sum() / deviations).sqrt().transpose();
  return metric;
}

/// Where it saves work, replaces both tables' rows with their coordinates in the span of the
/// features. Returns the targets' sum of squares outside it, which no weights can change.
double keep_to_span(Matrix& features, Matrix& targets) {
  if (features.cols() > std::min(features.rows() / 4, 4 * targets.cols())) return 0;
  const Context serial{.n_threads = 1};
  Matrix basis = features.transposed();
  orthonormalise_rows(basis);
  features = product(serial, basis, features);
  Matrix outside = std::exchange(targets, product(serial, basis, targets));
  multiply(transpose(basis), targets, outside, -1.0, 1.0);
  return as_eigen(outside).squaredNorm();
}

/// The solution for every ridge at once, on the principal axes of the features.
class RidgePath {
 public:
  RidgePath(const Problem& problem, const Readings& readings, std::span<const Index> all_rows,
            const Matrix& quantities, double sharpness, Index n_centres) {
    const Stream stream(problem.context.seed, "ridge");
    const std::vector<Index> rows =
        sample_rows(readings.prefer_whole(all_rows), {},
                    sharpness > 0 ? settings.most_kernel_rows : problem.n_rows(), stream.at(0));
    const Matrix cells = readings.model_inputs(rows, stream.at(1));
    const Index n_inputs = cells.cols();
    if (sharpness > 0) {
      model_.metric = kernel_metric(cells, sharpness);
      const std::vector<Index> centres =
          sample_rows(index_range(cells.rows()), {}, n_centres, stream.at(2));
      model_.centres = product(problem.context, take_rows(cells, centres), model_.metric);
    }
    Matrix features = model_.features(cells);
    feature_means_ = centre_columns(features);
    const Matrix prior = prior_factor(n_inputs, sharpness);
    const Matrix whitened = product(problem.context, features, prior);
    Eigenpairs axes = covariance_axes(whitened);
    variances_ = std::move(axes.values);
    axes_ = product(problem.context, prior, transpose(axes.vectors));
    Matrix targets = repeated_rows(quantities, rows, cells.rows());
    target_means_ = centre_columns(targets);
    cross_ = product(problem.context, axes.vectors,
                     product(problem.context, transpose(whitened), targets));
    as_eigen(cross_) /= double(cells.rows());
  }

  RadialBasis model(double ridge) const {
    RadialBasis model = model_;
    model.weights = Matrix(axes_.rows(), cross_.cols());
    multiply(axes_, shrunk(ridge), model.weights);
    auto weights = as_eigen(model.weights);
    weights.bottomRows(1) =
        as_vector(target_means_).transpose() - as_vector(feature_means_).transpose() * weights;
    return model;
  }

  /// Some rows along the axes, and their targets about the mean.
  struct Tested {
    Matrix rotated;
    Matrix targets;
  };

  Tested prepare(const Matrix& cells, Matrix targets) const {
    Matrix features = model_.features(cells);
    as_eigen(features).rowwise() -= as_vector(feature_means_).transpose();
    as_eigen(targets).rowwise() -= as_vector(target_means_).transpose();
    Matrix rotated(cells.rows(), axes_.cols());
    multiply(features, axes_, rotated);
    return {std::move(rotated), std::move(targets)};
  }

  Matrix errors(const Tested& rows, double ridge) const {
    Matrix errors = rows.targets;
    multiply(rows.rotated, shrunk(ridge), errors, 1.0, -1.0);
    return errors;
  }

  /// The mean squared error for each of `ridges`.
  std::vector<double> mean_errors(Tested rows) const {
    const auto n = double(rows.targets.rows());
    const double beyond = keep_to_span(rows.rotated, rows.targets);
    std::vector<double> means;
    means.reserve(ridges.size());
    for (const double ridge : ridges) {
      means.push_back((beyond + as_eigen(errors(rows, ridge)).squaredNorm()) / n);
    }
    return means;
  }

 private:
  /// F such that the prior covariance of the features' weights is F Fᵀ.
  Matrix prior_factor(Index n_inputs, double sharpness) const {
    const Index n_centres = model_.centres.rows();
    Matrix prior(n_inputs + n_centres + 1, n_inputs + n_centres);
    as_eigen(prior).setIdentity();
    if (n_centres == 0) return prior;
    // The linear term has ten times the bases' variance, so that they only correct it.
    as_eigen(prior).topLeftCorner(n_inputs, n_inputs) =
        std::sqrt(10 / sharpness) * as_eigen(model_.metric);
    RadialBasis among{Matrix(n_inputs, n_inputs), model_.centres};
    as_eigen(among.metric).setIdentity();
    const Matrix bases = among.features(model_.centres);
    Matrix lower;
    // Repeated centres make the kernel singular, and rounding can take it a little further.
    for (double jitter = 1e-11; lower.empty() || !cholesky(lower); jitter *= 100) {
      require(jitter < 1e6, "the readings are not finite");
      lower = Matrix(bases.view().block(0, n_inputs, n_centres, n_centres));
      as_eigen(lower).diagonal().array() += jitter;
    }
    solve_lower(transpose(lower), prior.view().block(n_inputs, n_inputs, n_centres, n_centres));
    return prior;
  }

  Matrix shrunk(double ridge) const {
    Matrix weights = cross_;
    as_eigen(weights).array().colwise() /= as_vector(variances_).array() + ridge;
    return weights;
  }

  RadialBasis model_;
  std::vector<double> feature_means_;
  std::vector<double> target_means_;
  /// features x axes, each axis's variance, and axes x quantities.
  Matrix axes_;
  std::vector<double> variances_;
  Matrix cross_;
};

Matrix test_readings(const Problem& problem, const Readings& readings,
                     std::span<const Index> rows) {
  return readings.model_inputs(rows, Stream(problem.context.seed, "test noise"));
}

RidgeTrial tune_ridge(const Problem& problem, std::span<const Readings> readings,
                      const Matrix& quantities, double sharpness, Index n_centres) {
  const auto folds = problem.validation.tuning_folds();
  const double growth = problem.examples.time_ordered && sharpness > 0 ? settings.series_growth : 1;
  Matrix errors(std::ssize(folds), std::ssize(ridges));
  std::vector<std::optional<RidgePath>> paths(folds.size());
  std::vector<std::vector<Index>> rows(folds.size());
  std::vector<RidgePath::Tested> tested(folds.size());
  parallel_for(problem.context, std::ssize(folds), [&](Index f) {
    const Readings& own = readings[f % std::ssize(readings)];
    rows[f] = own.prefer_whole(folds[f].test);
    Matrix cells = test_readings(problem, own, rows[f]);
    Matrix wanted = repeated_rows(quantities, rows[f], cells.rows());
    as_eigen(cells) *= growth;
    as_eigen(wanted) *= growth;
    paths[f].emplace(problem, own, folds[f].train, quantities, sharpness, n_centres);
    tested[f] = paths[f]->prepare(cells, std::move(wanted));
    std::ranges::copy(paths[f]->mean_errors(tested[f]), errors.row(f).begin());
  });
  const Eigen::RowVectorXd means = as_eigen(errors).colwise().mean();
  // Of ridges that do as well, the greatest is the safest on readings unlike these.
  Index best = means.size() - 1;
  while (best > 0 && !(means[best] <= 1.005 * means.minCoeff())) --best;

  std::vector<Matrix> misses(folds.size());
  for (Index f = 0; f < std::ssize(folds); ++f) {
    misses[f] = paths[f]->errors(tested[f], ridges[best]);
    as_eigen(misses[f]) /= growth;
  }
  return {sharpness, ridges[best], readings[0].ranks.has_value(),
          loss_of_errors(problem, readings, misses)};
}

RidgeTrial best_kernel(const Problem& problem, std::span<const Readings> readings,
                       const Matrix& quantities, Index n_centres) {
  std::vector<RidgeTrial> trials(settings.sharpnesses.size());
  parallel_for(problem.context, std::ssize(trials), [&](Index i) {
    trials[i] = tune_ridge(problem, readings, quantities, settings.sharpnesses[i], n_centres);
  });
  return problem.validation.winner(trials);
}

}  // namespace

ValueSizes sizes_in_room(const Problem& problem, const Readings& readings,
                         const Matrix& quantities) {
  return problem.room.for_values(problem.room.left_by(readings, readings.ranks.has_value()),
                                 quantities.cols());
}

RidgeTrial tune_line(const Problem& problem, std::span<const Readings> readings,
                     const Matrix& quantities) {
  return tune_ridge(problem, readings, quantities, 0, 0);
}

RidgeTrial best_line(const Problem& problem, std::span<const Readings> readings,
                     const Matrix& quantities) {
  std::vector trials{tune_line(problem, readings, quantities)};
  if (std::ranges::any_of(readings, &Readings::is_skewed)) {
    trials.push_back(tune_line(problem, transformed(readings, true), quantities));
  }
  return problem.validation.winner(trials);
}

bool is_worth_its_risk(const Problem& problem, const RidgeTrial& rival, const RidgeTrial& simpler) {
  const Index n_last = std::ssize(problem.validation.tuning_folds().back().test);
  const double lead =
      (as_vector(simpler.loss.rows) - as_vector(rival.loss.rows)).tail(n_last).sum();
  return problem.validation.clearly_beats(rival.loss, simpler.loss) &&
         (lead > 0 || !problem.examples.time_ordered);
}

RidgeTrial best_ridge(const Problem& problem, std::span<const Readings> raw,
                      const Matrix& quantities) {
  RidgeTrial line = best_line(problem, raw, quantities);
  const std::vector<Readings> readings = transformed(raw, line.ranked);
  const Index n_centres = sizes_in_room(problem, readings[0], quantities).n_centres;
  if (n_centres == 0) return line;
  const RidgeTrial pilot =
      best_kernel(problem, readings, quantities, std::min(n_centres, settings.pilot_centres));
  const double gain = 1 - pilot.loss.mean() / line.loss.mean();
  if (!(gain >= settings.least_pilot_gain)) return line;
  RidgeTrial kernel = gain < settings.large_gain
                          ? tune_ridge(problem, readings, quantities, pilot.sharpness, n_centres)
                          : best_kernel(problem, readings, quantities, n_centres);
  kernel.line_loss = line.loss.mean();
  kernel.is_curved = kernel.loss.mean() < settings.curved_share * line.loss.mean();
  return is_worth_its_risk(problem, kernel, line) ? kernel : line;
}

RadialBasis fit_ridge(const Problem& problem, const Readings& readings, std::span<const Index> rows,
                      const Matrix& quantities, const RidgeTrial& trial) {
  // The last design's devices may have more readings than the folds' had.
  const Index n_centres =
      std::max<Index>(1, sizes_in_room(problem, readings, quantities).n_centres);
  return RidgePath(problem, readings, rows, quantities, trial.sharpness, n_centres)
      .model(trial.ridge);
}

Matrix model_errors(const Problem& problem, const RadialBasis& model, const Readings& readings,
                    std::span<const Index> rows, const Matrix& quantities) {
  const std::vector<Index> tested = readings.prefer_whole(rows);
  const Matrix cells = test_readings(problem, readings, tested);
  Matrix errors = repeated_rows(quantities, tested, cells.rows());
  multiply(model.features(cells), model.weights, errors, 1.0, -1.0);
  return errors;
}

HeldOutLoss loss_of_errors(const Problem& problem, std::span<const Readings> readings,
                           std::span<const Matrix> errors) {
  const auto folds = problem.validation.tuning_folds();
  HeldOutLoss loss{.squared = true};
  for (std::size_t f = 0; f < folds.size(); ++f) {
    const std::vector<Index> rows = readings[f % readings.size()].prefer_whole(folds[f].test);
    const Eigen::VectorXd squares = as_eigen(errors[f]).rowwise().squaredNorm();
    const Index n = std::ssize(rows);
    const Eigen::VectorXd by_row = squares.reshaped(n, squares.size() / n).rowwise().mean();
    const double average = by_row.mean();
    // A row that was passed over for its gaps counts as an average one.
    for (Index i = 0; const Index row : folds[f].test)
      loss.rows.push_back(i < n && rows[i] == row ? by_row[i++] : average);
  }
  return loss;
}

void add_predictors(const Problem& problem, const Readings& readings, double sharpness, Index room,
                    Imputer& imputer) {
  const Index n = readings.values.cols();
  const Index n_centres = centres_within(room / n, settings.predictor_centres, n, 1);
  if (n < 2 || n > settings.most_predictors || readings.columns.empty() || n_centres == 0) return;
  const std::vector<Index> rows = index_range(problem.n_rows());
  Readings inputs{readings.values, readings.noise, readings.copies, readings.gappy};
  if (readings.ranks) readings.ranks->apply(inputs.values, inputs.values);
  std::vector<InputPredictor> predictors(n);
  parallel_for(problem.context, n, [&](Index j) {
    const Matrix wanted(inputs.values.view().block(0, j, problem.n_rows(), 1));
    Readings others = inputs;
    as_eigen(others.values).col(j).setZero();
    others.noise[j] = 0;
    const RidgeTrial trial = tune_ridge(problem, {&others, 1}, wanted, sharpness, n_centres);
    const double linear_error = 1 / imputer.precision(j, j) - inputs.noise[j] * inputs.noise[j];
    // Only the kernel is judged on held-out rows, so it needs no further margin.
    if (!(trial.loss.mean() < linear_error)) return;
    predictors[j] = {
        j, RidgePath(problem, others, rows, wanted, sharpness, n_centres).model(trial.ridge),
        std::sqrt(trial.loss.mean())};
  });
  std::erase_if(predictors, [](const auto& predictor) { return predictor.model.weights.empty(); });
  imputer.predictors = std::move(predictors);
}

}  // namespace fewsense::sensors
