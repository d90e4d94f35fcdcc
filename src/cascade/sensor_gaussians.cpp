#include "cascade/sensor_gaussians.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cascade/sensor_kernels.hpp"
#include "cascade/sensor_settings.hpp"
#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "kernels/vector_math.hpp"
#include "learning/calibration.hpp"
#include "learning/class_moments.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "pipeline/completion.hpp"

namespace fewsense::cascade {
namespace {

double ridge_for(Matrix pooled, Index n_rows) {
  // Few rows make the least eigenvalues too small.
  as_eigen(pooled).diagonal().array() += 1e-4 + 0.1 * double(pooled.rows()) / double(n_rows);
  require(cholesky(pooled), "the readings are too large for their covariance to be finite");
  return settings.ridge * std::exp(2 * as_eigen(pooled).diagonal().array().log().mean());
}

}  // namespace

void ClassGaussians::check() const {
  const auto fits = [&](const FloatMatrix& matrix) {
    return matrix.rows() == n_sensors() && matrix.cols() == n_sensors() &&
           as_eigen(matrix).allFinite();
  };
  require(!means.empty() && std::ssize(log_priors) == n_classes() &&
              (covariances.size() == 1 || std::ssize(covariances) == n_classes()) &&
              std::ranges::all_of(covariances, fits) && as_eigen(means).allFinite() &&
              as_vector(log_priors).allFinite() && 0 < depth && depth <= settings.most_depth,
          "the cascade's model of the classes is damaged");
}

ClassGaussians ClassGaussians::fit(const Matrix& readings, std::span<const int> labels,
                                   Index n_classes, bool share_covariance, const Context& context) {
  const Index size = readings.cols();
  ClassGaussians model{
      .means = Matrix(n_classes, size),
      .log_priors = class_log_priors(labels, n_classes),
      .depth = std::clamp<Index>(settings.most_gaussian_numbers / (n_classes * size), 1,
                                 settings.most_depth)};
  const bool are_shared =
      share_covariance || n_classes * size * size > settings.most_gaussian_numbers;
  std::vector<Matrix> scatters(are_shared ? 1 : n_classes, Matrix(size, size));
  std::vector<double> sizes(scatters.size());
  const auto rows_of = rows_by_class(labels, n_classes);
  parallel_for(context, std::ssize(scatters), [&](Index group) {
    for (Index label = group; label < n_classes; label += std::ssize(scatters)) {
      if (rows_of[label].empty()) continue;
      Matrix own = take_rows(readings, rows_of[label]);
      std::ranges::copy(centre_columns(own), model.means.row(label).begin());
      multiply(transpose(own), own, scatters[group], 1.0, 1.0);
      sizes[group] += double(own.rows());
    }
  });
  const double borrowed =
      double(size) + settings.borrowed_share * double(readings.rows()) / double(n_classes);
  const double ridge = ridge_for(shrink_to_pooled(scatters, sizes, borrowed), readings.rows());
  for (std::size_t group = 0; group < scatters.size(); ++group) {
    // The borrowed rows bring a ridge of their own.
    const double borrowed_share = are_shared ? 0 : borrowed / (borrowed + sizes[group]);
    as_eigen(scatters[group]).diagonal().array() += ridge * (1 + borrowed_share);
    model.covariances.emplace_back(scatters[group].view());
  }
  return model;
}

Matrix ClassGaussians::mean_covariance() const {
  Matrix mean(n_sensors(), n_sensors());
  for (Index group = 0; group < std::ssize(covariances); ++group) {
    const double share = covariances.size() == 1 ? 1 : std::exp(log_priors[group]);
    as_eigen(mean) += share * as_eigen(covariances[group]).cast<double>();
  }
  return mean;
}

Index GaussianPosterior::size(const ClassGaussians& model) {
  return 1 + model.n_classes() * (4 + (2 + model.depth) * model.n_sensors());
}

GaussianPosterior::GaussianPosterior(const ClassGaussians& model, std::span<double> memory)
    : model_(model),
      n_observed_(take(memory, 1)[0]),
      probabilities_(take(memory, model.n_classes())),
      distances_(take(memory, model.n_classes())),
      log_spreads_(take(memory, model.n_classes())),
      means_(take(memory, model.n_classes(), model.n_sensors())),
      variances_(take(memory, model.n_classes(), model.n_sensors())),
      factors_(take(memory, model.n_classes() * model.depth, model.n_sensors())),
      weights_(take(memory, model.n_classes())) {}

void GaussianPosterior::start() {
  n_observed_ = 0;
  as_vector(distances_).setZero();
  as_vector(log_spreads_).setZero();
  as_vector(probabilities_).setOnes();
  as_eigen(means_) = as_eigen(model_.means);
  for (Index label = 0; label < means_.rows; ++label) {
    as_vector(variances_.row(label)) =
        as_eigen(model_.covariance(label)).diagonal().cast<double>().cwiseMax(least_variance);
  }
  weigh_classes();
}

void GaussianPosterior::observe(Index sensor, double reading) {
  const auto k = Index(n_observed_);
  if (k == model_.depth) return;
  for (Index label = 0; label < means_.rows; ++label) {
    if (probabilities_[label] == 0) continue;
    const double spread = std::sqrt(variances_(label, sensor));
    const double surprise = (reading - means_(label, sensor)) / spread;
    const Conditioning step{factors_.row_range(label * model_.depth, label * model_.depth + k + 1),
                            &model_.covariance(label)(sensor, 0), sensor, spread, surprise};
    dispatch([&](auto isa) { condition(isa, step, &means_(label, 0), &variances_(label, 0)); });
    distances_[label] += surprise * surprise;
    log_spreads_[label] += std::log(spread);
  }
  n_observed_ += 1;
  weigh_classes();
}

void GaussianPosterior::weigh_classes() {
  const double freedom = settings.degrees_of_freedom;
  for (Index label = 0; label < means_.rows; ++label) {
    if (probabilities_[label] == 0) {
      probabilities_[label] = std::numeric_limits<float>::lowest();
      continue;
    }
    const double misfit =
        log_spreads_[label] + (freedom + n_observed_) / 2 * std::log1p(distances_[label] / freedom);
    probabilities_[label] = model_.log_priors[label] - settings.tempering * misfit;
  }
  softmax(probabilities_);
  for (double& probability : probabilities_) {
    if (probability < settings.least_probability) probability = 0;
  }
}

double GaussianPosterior::distance_ratio() const {
  double nearest = std::numeric_limits<double>::max();
  for (Index label = 0; label < means_.rows; ++label) {
    if (probabilities_[label] > 0) nearest = std::min(nearest, distances_[label]);
  }
  return nearest / Distance{nearest, Index(n_observed_)}.usual();
}

void GaussianPosterior::expect(std::span<double> readings) const {
  as_vector(readings).setZero();
  for (Index label = 0; label < means_.rows; ++label) {
    if (probabilities_[label] == 0) continue;
    as_vector(readings) += probabilities_[label] * as_vector(means_.row(label));
  }
}

void GaussianPosterior::signal_to_noise(std::span<const double> probabilities,
                                        std::span<double> ratios) {
  // A class that was dropped has no means any more.
  as_vector(weights_) =
      (as_vector(probabilities_).array() > 0).select(as_vector(probabilities).array() + 1e-30, 0.0);
  as_vector(weights_) /= as_vector(weights_).sum();
  dispatch(
      [&](auto isa) { variance_ratios(isa, weights_.data(), means_, variances_, ratios.data()); });
}

}  // namespace fewsense::cascade
