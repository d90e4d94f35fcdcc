#include "spectra/response.hpp"

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/require.hpp"
#include "spectra/drift.hpp"

namespace fewsense::spectra {
namespace {

/// Ridge regression on regressors that are scaled to a prior of unit variance.
class Ridge {
 public:
  explicit Ridge(Index size) : gram_(size, size), solution_(size, 1) {
    as_eigen(gram_).diagonal().setOnes();
  }

  /// Most of a classifier's regressors are zero.
  void add(std::span<const double> regressors, double residual, double weight) {
    for (Index k = 0; k < gram_.rows(); ++k) {
      if (regressors[k] == 0) continue;
      as_vector(gram_.row(k)) += weight * regressors[k] * as_vector(regressors);
      solution_(k, 0) += weight * regressors[k] * residual;
    }
  }
  std::span<const double> solve() {
    as_eigen(gram_).diagonal() *= 1 + 1e-12;
    require(cholesky(gram_), "the readings are too large to calibrate on");
    solve_cholesky(gram_, solution_);
    return {solution_.begin(), solution_.end()};
  }
  /// After `solve`: the posterior variance of the prediction for these regressors.
  double variance_along(Eigen::VectorXd regressors) const {
    solve_lower(gram_, {regressors.data(), gram_.rows(), 1});
    return regressors.squaredNorm();
  }

 private:
  Matrix gram_;
  Matrix solution_;
};

/// Each sample's change under one effect.
Matrix effect_on(const CountModel& model, const Matrix& amounts, Index effect) {
  const Index width = model.counts.cols();
  const MatrixView<const double> by_component{&model.effects(effect, 0), model.counts.rows(), width,
                                              model.n_effects * width};
  Matrix changes(amounts.rows(), width);
  multiply(amounts, by_component, changes.view());
  return changes;
}

/// What the instrument counts over what it should. Offsets of light share in that.
double overall_gain(const Matrix& expected, const Matrix& counts) {
  const auto live = as_eigen(counts).array() >= 0;
  const double seen = live.select(as_eigen(counts).array(), 0).sum();
  const double planned = live.select(as_eigen(expected).array(), 0).sum();
  require(seen > 0 && planned > 0, "the readings of the known samples hold no counts");
  return seen / planned;
}

void fit_common_drift(const CountModel& model, const Standards& standards, Response& response) {
  const Index n_optical = std::min(model.n_effects, count_drift_effects(model.instrument).optical);
  const Matrix expected = response.predict(standards.amounts);
  const double gain = response.gains[0];
  const double reach = gain * settings.calibration.drift_factor / model.drift_scale;
  std::vector<Matrix> changes;
  changes.reserve(n_optical);
  for (Index effect = 0; effect < n_optical; ++effect) {
    changes.push_back(effect_on(model, standards.amounts, effect));
  }
  // Standards of one substance share its own error, however many they are.
  const double repeats = std::max(1.0, double(expected.rows()) / double(model.counts.rows()));
  Ridge ridge(n_optical + 1);
  std::vector<double> regressors(n_optical + 1);
  for (Index cell = 0; cell < expected.size(); ++cell) {
    const double count = standards.counts.data()[cell];
    const double mean = std::max(0.0, expected.data()[cell]);
    if (std::isnan(count)) continue;
    for (Index effect = 0; effect < n_optical; ++effect) {
      regressors[effect] = reach * changes[effect].data()[cell];
    }
    regressors.back() = mean;
    const double error = settings.samples.tolerance * (mean + count) / 2;
    ridge.add(regressors, count - mean, 1 / (mean + 1 + repeats * error * error));
  }
  const auto found = ridge.solve();
  const double factor = std::max(0.1, 1 + found.back());
  as_eigen(response.counts) *= factor;
  for (Index k = 0; k < model.counts.rows(); ++k) {
    for (Index effect = 0; effect < n_optical; ++effect) {
      as_vector(response.counts.row(k)) +=
          reach * found[effect] * as_vector(model.effects_of(k).row(effect));
    }
  }
}

/// How far the standards can tell an offset from their components, from 0 to 1. They cannot if, as
/// for pure ones, some weighted sum of the amounts is the same in all.
double offset_leverage(const Matrix& amounts, Index n_known) {
  const auto known = amounts.view().block(0, 0, amounts.rows(), n_known);
  const double weight = 1e10 / (as_eigen(known).squaredNorm() + 1e-300);
  Ridge ridge(n_known);
  for (Index row = 0; row < known.rows; ++row) ridge.add(known.row(row), 1, weight);
  const Eigen::ArrayXd sums = as_eigen(known).lazyProduct(as_vector(ridge.solve()));
  return std::sqrt((sums - 1).square().mean());
}

/// Fits one reading's counts, and returns their mean relative variance.
double fit_reading(Index reading, const Standards& standards, const Matrix& expected, Index n_known,
                   double leverage, Response& response) {
  const auto& calibration = settings.calibration;
  auto counts = as_eigen(response.counts).col(reading).head(n_known);
  const Eigen::VectorXd typical =
      as_eigen(standards.amounts).leftCols(n_known).colwise().maxCoeff();
  const double level = counts.cwiseAbs().dot(typical) / double(n_known);
  Eigen::VectorXd priors(n_known + 1);
  priors << calibration.own_error * counts.cwiseAbs() +
                (typical.array() > 0)
                    .select(calibration.common_error * level / typical.array(), 0)
                    .matrix(),
      leverage * (std::abs(response.offsets[reading]) + level);
  Ridge ridge(n_known + 1);
  std::vector<double> regressors(priors.begin(), priors.end());
  for (Index row = 0; row < expected.rows(); ++row) {
    const double count = standards.counts(row, reading);
    if (std::isnan(count)) continue;
    as_vector(regressors).head(n_known) =
        priors.head(n_known).cwiseProduct(as_vector(standards.amounts.row(row)).head(n_known));
    const double mean = std::max(0.0, expected(row, reading));
    const double error = settings.drift.spread * mean;
    ridge.add(regressors, count - expected(row, reading), 1 / (mean + 1 + error * error));
  }
  const Eigen::VectorXd steps = priors.cwiseProduct(as_vector(ridge.solve()));
  counts += steps.head(n_known);
  response.offsets[reading] += steps[n_known];
  // Over the components that the standards hold, at their greatest amounts.
  Eigen::VectorXd pure = Eigen::VectorXd::Zero(n_known + 1);
  pure[n_known] = priors[n_known];
  double variance = 0;
  double squares = least_count;
  for (Index k = 0; k < n_known; ++k) {
    if (typical[k] == 0) continue;
    pure[k] = priors[k] * typical[k];
    variance += ridge.variance_along(pure);
    squares += std::pow(counts[k] * typical[k] + response.offsets[reading], 2);
    pure[k] = 0;
  }
  return variance / squares;
}

}  // namespace

Matrix Response::predict(const Matrix& amounts) const {
  Matrix expected(amounts.rows(), counts.cols());
  multiply(amounts, counts, expected.view());
  as_eigen(expected).rowwise() += as_vector(offsets).transpose();
  return expected;
}

Response fit_response(const CountModel& model, const Standards& standards, Index n_known,
                      bool with_offsets) {
  const Index width = model.counts.cols();
  Response response{model.counts, model.offsets};
  response.gains.assign(width, overall_gain(response.predict(standards.amounts), standards.counts));
  as_eigen(response.counts) *= response.gains[0];
  if (with_offsets) as_vector(response.offsets) *= response.gains[0];
  fit_common_drift(model, standards, response);

  const Matrix expected = response.predict(standards.amounts);
  const double leverage = with_offsets ? offset_leverage(standards.amounts, n_known) : 0;
  for (Index i = 0; i < width; ++i) {
    const double before = as_eigen(response.counts).col(i).cwiseAbs().sum() + least_count;
    response.error += fit_reading(i, standards, expected, n_known, leverage, response);
    response.gains[i] *= (as_eigen(response.counts).col(i).cwiseAbs().sum() + least_count) / before;
  }
  response.error = std::sqrt(response.error / double(width));
  return response;
}

void settle_effects(const Response& response, Index n_owners, bool keeps_scatter,
                    CountModel& model) {
  const auto [n_optical, n_drift] = count_drift_effects(model.instrument);
  const Index n_kept = keeps_scatter ? model.n_effects : std::min(model.n_effects, n_drift);
  const double left = settings.drift.left_after_calibration;
  const double shrinkage = left / model.drift_scale;
  Matrix kept(n_owners * n_kept, model.counts.cols());
  for (Index row = 0; row < kept.rows(); ++row) {
    const Index effect = row % n_kept;
    as_vector(kept.row(row)) =
        (effect < n_optical ? shrinkage : 1) * as_vector(model.effects_of(row / n_kept).row(effect))
                                                   .cwiseProduct(as_vector(response.gains));
  }
  model.effects = std::move(kept);
  model.n_effects = n_kept;
  model.drift_scale = left;
  // The standards show what the edges misplace, and their scatter is fitted anew.
  const double least = n_kept > 0 ? left * settings.drift.spread : 0;
  const bool has_scatter = keeps_scatter && model.n_effects > n_drift;
  for (double& spread : model.spreads) {
    if (!has_scatter) spread = keeps_scatter ? spread * shrinkage : least;
  }
  add_spread(model, response.error);
}

}  // namespace fewsense::spectra
