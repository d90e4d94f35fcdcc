#include "cascade/sensor_belief.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/vector_math.hpp"
#include "learning/calibration.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"

namespace fewsense::cascade {
namespace {

constexpr Index most_depth = 40;
constexpr Index most_model_numbers = 4'000'000;
constexpr Index scratch_rows = 4;
constexpr double least_variance = 1e-6;
/// A class less likely than this is dropped for the rest of a run.
constexpr double least_probability = 1e-6;

auto cells(std::span<double> values) { return as_vector(values).array(); }

/// A ridge in proportion to the geometric mean of the eigenvalues, so that strongly correlated
/// readings, such as neighbouring bands, keep their small differences.
double ridge_for(Matrix pooled, Index n_rows) {
  const double doubt = 1e-4 + 0.1 * double(pooled.rows()) / double(n_rows);
  as_eigen(pooled).diagonal().array() += doubt;
  require(cholesky(pooled), "the readings are too large for their covariance to be finite");
  return 0.15 * std::exp(2 * as_eigen(pooled).diagonal().array().log().mean());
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
              as_vector(log_priors).allFinite() && 0 < depth && depth <= most_depth,
          "the cascade's model of the classes is damaged");
}

FittedGaussians fit_class_gaussians(const Matrix& readings, std::span<const int> labels,
                                    Index n_classes, const Context& context) {
  const Index n = readings.rows();
  const Index size = readings.cols();
  const auto rows_of = rows_by_class(labels, n_classes);
  ClassGaussians model{
      .means = Matrix(n_classes, size),
      .log_priors = class_log_priors(labels, n_classes),
      .depth = std::clamp<Index>(most_model_numbers / (n_classes * size), 1, most_depth)};
  Matrix residuals(n, size);
  std::vector<Index> starts = {0};
  for (Index label = 0; label < n_classes; ++label) {
    const std::vector<Index>& rows = rows_of[label];
    starts.push_back(starts.back() + std::ssize(rows));
    if (rows.empty()) continue;
    auto own = as_eigen(residuals.view().row_range(starts[label], starts[label + 1]));
    own = as_eigen(readings)(rows, Eigen::all);
    as_eigen(model.means).row(label) = own.colwise().mean();
    own.rowwise() -= as_eigen(model.means).row(label);
  }
  Matrix pooled = second_moments(residuals, context);
  const double ridge = ridge_for(pooled, n);
  as_eigen(pooled).diagonal().array() += ridge;
  if (n_classes * size * size > most_model_numbers) {
    model.covariances.emplace_back(pooled.view());
    return {std::move(model), std::move(pooled)};
  }
  model.covariances.resize(n_classes);
  parallel_for(context, n_classes, [&](Index label) {
    const auto own = residuals.view().row_range(starts[label], starts[label + 1]);
    // As if the class had these further rows, with the pooled covariance.
    const double borrowed = double(size) + 0.2 * double(own.rows);
    const double total = borrowed + double(own.rows);
    Matrix covariance = pooled;
    multiply(transpose(own), own, covariance, 1 / total, borrowed / total);
    as_eigen(covariance).diagonal().array() += ridge;
    model.covariances[label] = FloatMatrix(covariance.view());
  });
  return {std::move(model), std::move(pooled)};
}

Index Belief::size(const ClassGaussians& model) {
  return 1 + 3 * model.n_classes() +
         (model.n_classes() * (2 + model.depth) + scratch_rows) * model.n_sensors();
}

Belief::Belief(const ClassGaussians& model, std::span<double> memory)
    : model_(model),
      n_observed_(take(memory, 1)[0]),
      probabilities_(take(memory, model.n_classes())),
      distances_(take(memory, model.n_classes())),
      log_spreads_(take(memory, model.n_classes())),
      means_(take(memory, model.n_classes(), model.n_sensors())),
      variances_(take(memory, model.n_classes(), model.n_sensors())),
      factors_(take(memory, model.n_classes() * model.depth, model.n_sensors())),
      scratch_(take(memory, scratch_rows, model.n_sensors())) {}

void Belief::start() {
  n_observed_ = 0;
  cells(distances_) = 0;
  cells(log_spreads_) = 0;
  cells(probabilities_) = 1;
  as_eigen(means_) = as_eigen(model_.means);
  for (Index label = 0; label < means_.rows; ++label) {
    cells(variances_.row(label)) =
        as_eigen(model_.covariance(label)).diagonal().array().cast<double>().max(least_variance);
  }
  weigh_classes();
}

void Belief::observe(Index sensor, double reading) {
  const auto k = Index(n_observed_);
  if (k == model_.depth) return;
  for (Index label = 0; label < means_.rows; ++label) {
    if (probabilities_[label] == 0) continue;
    const double spread = std::sqrt(variances_(label, sensor));
    const double surprise = (reading - means_(label, sensor)) / spread;
    const auto earlier = factors_.row_range(label * model_.depth, label * model_.depth + k);
    auto factor = as_vector(factors_.row(label * model_.depth + k));
    factor = as_vector(model_.covariance(label).row(sensor)).cast<double>();
    const auto row = [&](Index i) { return earlier(i, sensor) * as_vector(earlier.row(i)); };
    Index i = 0;
    // Four rows to a pass over the factor halve the time.
    for (; i + 4 <= k; i += 4) factor -= row(i) + row(i + 1) + row(i + 2) + row(i + 3);
    for (; i < k; ++i) factor -= row(i);
    factor *= 1 / spread;
    as_vector(means_.row(label)) += surprise * factor;
    cells(variances_.row(label)) =
        (cells(variances_.row(label)) - factor.array().square()).max(least_variance);
    distances_[label] += surprise * surprise;
    log_spreads_[label] += std::log(spread);
  }
  n_observed_ += 1;
  weigh_classes();
}

// Student's t, tempered, since no class is truly Gaussian and certainty would end the search.
void Belief::weigh_classes() {
  constexpr double freedom = 8;
  constexpr double temper = 0.7;
  for (Index label = 0; label < means_.rows; ++label) {
    const double misfit =
        log_spreads_[label] + (freedom + n_observed_) / 2 * std::log1p(distances_[label] / freedom);
    probabilities_[label] = probabilities_[label] == 0 ? std::numeric_limits<float>::lowest()
                                                       : model_.log_priors[label] - temper * misfit;
  }
  softmax(probabilities_);
  for (double& probability : probabilities_) {
    if (probability < least_probability) probability = 0;
  }
}

void Belief::expect(std::span<double> readings) const {
  cells(readings) = 0;
  for (Index label = 0; label < means_.rows; ++label) {
    if (probabilities_[label] > 0)
      cells(readings) += probabilities_[label] * cells(means_.row(label));
  }
}

std::span<const double> Belief::promise() {
  // Differences in spread count for little, since they are often only a few outliers.
  constexpr double spread_weight = 0.1;
  as_eigen(scratch_).setZero();
  expect(scratch_.row(0));
  const auto mean = cells(scratch_.row(0));
  auto between = cells(scratch_.row(1));
  auto within = cells(scratch_.row(2));
  auto precision = cells(scratch_.row(3));
  for (Index label = 0; label < means_.rows; ++label) {
    const double probability = probabilities_[label];
    if (probability == 0) continue;
    between += probability * (cells(means_.row(label)) - mean).square();
    within += probability * cells(variances_.row(label));
    precision += probability / cells(variances_.row(label));
  }
  between = between / within + spread_weight * (within * precision - 1).max(0.0).min(1.0);
  return scratch_.row(1);
}

}  // namespace fewsense::cascade
