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

namespace fewsense::sensors {
namespace {

constexpr Index most_centres = 256;
constexpr Index trial_centres = 48;
constexpr Index most_kernel_rows = 10'000;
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
  RidgePath(const Study& study, const Readings& readings, std::span<const Index> all_rows,
            const Matrix& quantities, double sharpness, Index n_centres = most_centres) {
    const Stream stream(study.context.seed, "ridge");
    const std::vector<Index> rows =
        sample_rows(readings.prefer_whole(all_rows), {},
                    sharpness > 0 ? most_kernel_rows : study.n_rows(), stream.at(0));
    const Matrix cells = readings.as_read(rows, stream.at(1));
    const Index n_inputs = cells.cols();
    if (sharpness > 0) {
      model_.metric = kernel_metric(cells, sharpness);
      const std::vector<Index> centres =
          sample_rows(index_range(cells.rows()), {}, n_centres, stream.at(2));
      model_.centres = product(study.context, take_rows(cells, centres), model_.metric);
    }
    Matrix features = model_.features(cells);
    feature_means_ = centre_columns(features);
    const Matrix prior = prior_factor(n_inputs, sharpness);
    const Matrix whitened = product(study.context, features, prior);
    Eigenpairs axes = covariance_axes(whitened);
    variances_ = std::move(axes.values);
    axes_ = product(study.context, prior, transpose(axes.vectors));
    Matrix targets = repeated_rows(quantities, rows, cells.rows());
    target_means_ = centre_columns(targets);
    cross_ =
        product(study.context, axes.vectors, product(study.context, transpose(whitened), targets));
    as_eigen(cross_) /= double(cells.rows());
  }

  KernelModel model(double ridge) const {
    KernelModel model = model_;
    model.weights = Matrix(axes_.rows(), cross_.cols());
    multiply(axes_, shrunk(ridge), model.weights);
    auto weights = as_eigen(model.weights);
    weights.bottomRows(1) =
        as_vector(target_means_).transpose() - as_vector(feature_means_).transpose() * weights;
    return model;
  }

  /// The sum of the squared errors for each of `ridges`.
  std::vector<double> squared_errors(const Matrix& cells, Matrix targets) const {
    Matrix features = model_.features(cells);
    as_eigen(features).rowwise() -= as_vector(feature_means_).transpose();
    as_eigen(targets).rowwise() -= as_vector(target_means_).transpose();
    Matrix rotated(cells.rows(), axes_.cols());
    multiply(features, axes_, rotated);
    const double beyond = keep_to_span(rotated, targets);
    std::vector<double> sums;
    for (const double ridge : ridges) {
      Matrix errors = targets;
      multiply(rotated, shrunk(ridge), errors, 1.0, -1.0);
      sums.push_back(beyond + as_eigen(errors).squaredNorm());
    }
    return sums;
  }

 private:
  /// F such that the prior covariance of the features' weights is F Fᵀ.
  Matrix prior_factor(Index n_inputs, double sharpness) const {
    const Index n_centres = model_.centres.rows();
    Matrix prior(n_inputs + n_centres + 1, n_inputs + n_centres);
    as_eigen(prior).setIdentity();
    if (n_centres == 0) return prior;
    // The linear term has ten times the bumps' variance, so that they only correct it.
    as_eigen(prior).topLeftCorner(n_inputs, n_inputs) =
        std::sqrt(10 / sharpness) * as_eigen(model_.metric);
    KernelModel among{Matrix(n_inputs, n_inputs), model_.centres};
    as_eigen(among.metric).setIdentity();
    const Matrix bumps = among.features(model_.centres);
    Matrix lower;
    // Repeated centres make the kernel singular, and rounding can take it a little further.
    for (double jitter = 1e-11; lower.empty() || !cholesky(lower); jitter *= 100) {
      require(jitter < 1e6, "the readings are not finite");
      lower = Matrix(bumps.view().block(0, n_inputs, n_centres, n_centres));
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

  KernelModel model_;
  std::vector<double> feature_means_;
  std::vector<double> target_means_;
  /// features x axes, each axis's variance, and axes x quantities.
  Matrix axes_;
  std::vector<double> variances_;
  Matrix cross_;
};

Matrix test_readings(const Study& study, const Readings& readings, std::span<const Index> rows) {
  return readings.as_read(rows, Stream(study.context.seed, "test noise"));
}

RidgeTrial tune_ridge(const Study& study, std::span<const Readings> readings,
                      const Matrix& quantities, double sharpness, Index n_centres) {
  const auto folds = study.tuning_folds();
  Matrix errors(std::ssize(folds), std::ssize(ridges));
  parallel_for(study.context, std::ssize(folds), [&](Index f) {
    const Readings& own = readings[f % std::ssize(readings)];
    const std::vector<Index> tested = own.prefer_whole(folds[f].test);
    const Matrix cells = test_readings(study, own, tested);
    const std::vector<double> sums =
        RidgePath(study, own, folds[f].train, quantities, sharpness, n_centres)
            .squared_errors(cells, repeated_rows(quantities, tested, cells.rows()));
    as_vector(errors.row(f)) = as_vector(sums) / double(cells.rows());
  });
  const Eigen::RowVectorXd means = as_eigen(errors).colwise().mean();
  // Of ridges that do as well, the greatest is the safest on readings unlike these.
  Index best = means.size() - 1;
  while (best > 0 && !(means[best] <= 1.005 * means.minCoeff())) --best;
  return {sharpness, ridges[best], means[best]};
}

RidgeTrial best_kernel(const Study& study, std::span<const Readings> readings,
                       const Matrix& quantities, Index n_centres) {
  static constexpr std::array sharpnesses{0.02, 0.2, 1.0};
  std::vector<RidgeTrial> trials(sharpnesses.size());
  parallel_for(study.context, std::ssize(trials), [&](Index i) {
    trials[i] = tune_ridge(study, readings, quantities, sharpnesses[i], n_centres);
  });
  return std::ranges::min(trials, {}, &RidgeTrial::error);
}

}  // namespace

RidgeTrial best_line(const Study& study, std::span<const Readings> readings,
                     const Matrix& quantities) {
  return tune_ridge(study, readings, quantities, 0, 0);
}

RidgeTrial best_ridge(const Study& study, std::span<const Readings> readings,
                      const Matrix& quantities) {
  const RidgeTrial line = best_line(study, readings, quantities);
  // A few centres cost a twentieth as much, and show whether more could clearly win.
  const double pilot = best_kernel(study, readings, quantities, trial_centres).error;
  if (pilot > 0.998 * line.error) return line;
  RidgeTrial kernel = best_kernel(study, readings, quantities, most_centres);
  kernel.linear_error = line.error;
  return kernel.clearly_beats(line) ? kernel : line;
}

KernelModel fit_ridge(const Study& study, const Readings& readings, std::span<const Index> rows,
                      const Matrix& quantities, const RidgeTrial& trial) {
  return RidgePath(study, readings, rows, quantities, trial.sharpness).model(trial.ridge);
}

Matrix model_errors(const Study& study, const KernelModel& model, const Readings& readings,
                    std::span<const Index> rows, const Matrix& quantities) {
  const std::vector<Index> tested = readings.prefer_whole(rows);
  const Matrix cells = test_readings(study, readings, tested);
  Matrix errors = repeated_rows(quantities, tested, cells.rows());
  multiply(model.features(cells), model.weights, errors, 1.0, -1.0);
  return errors;
}

Inputs ridge_inputs(const Readings& readings, double ridge) {
  Matrix cells = readings.values;
  std::vector<double> mean = centre_columns(cells);
  Matrix lower = lower_second_moments(cells);
  as_eigen(lower).diagonal().array() += as_vector(readings.noise).array().square() +
                                        std::max(ridge, 1e-9 * as_eigen(lower).trace() + 1e-12);
  return {readings.mean, readings.scale, Imputer::of_covariance(std::move(mean), std::move(lower))};
}

}  // namespace fewsense::sensors
