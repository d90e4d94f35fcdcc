#include "spectra/losses.hpp"

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "kernels/vector_math.hpp"
#include "spectra/instrument.hpp"
#include "spectra/sweep.hpp"

namespace fewsense::spectra {
namespace {

void ensure_shape(Matrix& matrix, Index rows, Index cols) {
  if (matrix.rows() != rows || matrix.cols() != cols) matrix = Matrix(rows, cols);
}

/// With a gamma brightness of shape a, counts of means A and B overlap by (a / gap)^a, where
/// gap = sqrt((a + ΣA)(a + ΣB)) - Σ sqrt(A_i B_i). Counting only their ratios,
/// gap = a + sqrt(ΣA ΣB) - Σ sqrt(A_i B_i). Dark counts are treated as light.
class OverlapLoss {
 public:
  struct Pair {
    std::int32_t first;
    std::int32_t second;
    double log_weight;
  };

  OverlapLoss(std::vector<Pair> pairs, double shape, bool ratios_only)
      : pairs_(std::move(pairs)), shape_(shape), prior_counts_(ratios_only ? 0 : shape) {}

  /// Each pair's log(gap / a).
  std::span<double> log_gaps(const Matrix& counts) {
    const Index n = counts.cols();
    ensure_shape(roots_, counts.rows(), n);
    ensure_shape(products_, n, n);
    norms_.resize(n);
    gaps_.resize(pairs_.size());
    as_eigen(roots_) = (as_eigen(counts).array().max(0.0) + least_count).sqrt();
    multiply(transpose(roots_), roots_, products_.view());
    for (Index k = 0; k < n; ++k) norms_[k] = std::sqrt(prior_counts_ + products_(k, k));
    for (std::size_t p = 0; p < pairs_.size(); ++p) {
      const auto [k, l, log_weight] = pairs_[p];
      gaps_[p] =
          1 + std::max(0.0, norms_[k] * norms_[l] - products_(k, l) - prior_counts_) / shape_;
    }
    terms_ = gaps_;
    log_in_place(terms_);
    return terms_;
  }

  double operator()(const Matrix& counts, Matrix* gradient) {
    log_gaps(counts);
    for (std::size_t p = 0; p < pairs_.size(); ++p) {
      terms_[p] = pairs_[p].log_weight - shape_ * terms_[p];
    }
    const double loss = softmax(terms_);
    if (gradient == nullptr) return loss;
    Matrix& coupling = products_;
    std::ranges::fill(coupling, 0);
    pulls_.assign(norms_.size(), 0);
    for (std::size_t p = 0; p < pairs_.size(); ++p) {
      const auto [k, l, log_weight] = pairs_[p];
      const double weight = coupling(k, l) = coupling(l, k) = terms_[p] / gaps_[p];
      pulls_[k] += weight * norms_[l];
      pulls_[l] += weight * norms_[k];
    }
    for (Index k = 0; k < coupling.rows(); ++k) coupling(k, k) = -pulls_[k] / norms_[k];
    multiply(roots_, coupling, gradient->view(), 0.5);
    as_eigen(*gradient).array() /= as_eigen(roots_).array();
    return loss;
  }

 private:
  std::vector<Pair> pairs_;
  double shape_;
  double prior_counts_;
  Matrix roots_;
  Matrix products_;
  std::vector<double> norms_;
  std::vector<double> gaps_;
  std::vector<double> terms_;
  std::vector<double> pulls_;
};

/// Generalised least squares for the amounts, with the effects as further unknowns that have
/// priors.
class MixtureFit {
 public:
  MixtureFit(const MixtureRows& rows, double spread, double effect_scale)
      : n_components_(rows.n_components),
        size_(rows.n_components + rows.n_effects),
        spread_(spread),
        precision_(1 / (effect_scale * effect_scale)) {}

  void solve(const Matrix& counts) {
    ensure_shape(weighted, counts.rows(), size_);
    ensure_shape(covariance, size_, size_);
    const auto means = as_eigen(counts).rightCols(1).array().max(0.0);
    weights = (means * (1 + spread_ * spread_ * means) + least_count).inverse();
    variance_slopes = 1 + 2 * spread_ * spread_ * means;
    as_eigen(weighted) = as_eigen(response(counts)).array().colwise() * weights;
    multiply(transpose(weighted), response(counts), covariance.view());
    for (Index k = n_components_; k < size_; ++k) covariance(k, k) += precision_;
    invert_information(covariance.view());
  }
  template <class Table>
  auto response(Table& counts) const -> decltype(counts.view()) {
    return counts.view().block(0, 0, counts.rows(), size_);
  }

  /// Each reading's inverse variance, and its variance's slope in its mean.
  Eigen::ArrayXd weights;
  Eigen::ArrayXd variance_slopes;
  /// The response times those weights.
  Matrix weighted;
  Matrix covariance;

 private:
  Index n_components_;
  Index size_;
  double spread_;
  double precision_;
};

class VarianceLoss {
 public:
  explicit VarianceLoss(const MixtureRows& rows)
      : rows_(rows),
        estimate_(rows, rows.spread, 1),
        test_(rows, rows.tolerance, settings.samples.unusual_factor) {}

  double operator()(const Matrix& counts, Matrix* gradient) {
    estimate_.solve(counts);
    const auto wanted = estimate_.covariance.view().row_range(0, rows_.n_wanted);
    const double variance = as_eigen(wanted).diagonal().cwiseAbs().sum();
    if (gradient != nullptr) {
      // The weight of each reading in the best linear estimate of each amount.
      ensure_shape(estimator_, counts.rows(), rows_.n_wanted);
      multiply(estimate_.weighted, transpose(wanted), estimator_.view());
      multiply(estimator_, wanted, estimate_.response(*gradient), -2 / variance);
      as_eigen(*gradient).rightCols(1) = as_eigen(estimator_).rowwise().squaredNorm().array() *
                                         estimate_.variance_slopes / variance;
    }
    return std::log(variance) + (rows_.n_contaminants > 0 ? passing(counts, gradient) : 0);
  }

 private:
  // A contaminant z adds the misfit z'r, where r is its weighted residual after the fit.
  double passing(const Matrix& counts, Matrix* gradient) {
    test_.solve(counts);
    const Index size = test_.covariance.rows();
    const Index n = rows_.n_contaminants;
    const auto contaminants = counts.view().block(0, size, counts.rows(), n);
    ensure_shape(projections_, size, n);
    ensure_shape(coefficients_, size, n);
    ensure_shape(residuals_, counts.rows(), n);
    multiply(transpose(test_.weighted), contaminants, projections_.view());
    multiply(test_.covariance, projections_, coefficients_.view());
    as_eigen(residuals_) = as_eigen(contaminants).array().colwise() * test_.weights;
    multiply(test_.weighted, coefficients_, residuals_.view(), -1, 1);
    const auto residuals = as_eigen(residuals_).array();
    const double scale = 1 / settings.strangers.contaminant_misfit;
    const double weight = settings.strangers.contaminant_weight / double(n);
    chances_ = (1 + scale * (residuals * as_eigen(contaminants).array()).colwise().sum().max(0.0))
                   .inverse();
    if (gradient != nullptr) {
      const auto pulls = gradient->view().block(0, size, counts.rows(), n);
      as_eigen(pulls) = residuals.rowwise() * (-2 * weight * scale * chances_.square());
      multiply(pulls, transpose(coefficients_), test_.response(*gradient), -1, 1);
      as_eigen(*gradient).rightCols(1).array() -=
          (as_eigen(pulls).array() * residuals).rowwise().sum() * test_.variance_slopes / 2;
    }
    return weight * chances_.sum();
  }

  MixtureRows rows_;
  MixtureFit estimate_;
  MixtureFit test_;
  Matrix estimator_;
  Matrix projections_;
  Matrix coefficients_;
  Matrix residuals_;
  Eigen::Array<double, 1, Eigen::Dynamic> chances_;
};

}  // namespace

MaskProblem overlap_problem(const Labelled& references, const Matrix& strangers,
                            const Instrument& instrument, Index n_masks) {
  const double shape = finite_brightness_shape(instrument);
  const bool ratios_only = !instrument.brightness_cv && n_masks * n_detectors(instrument) > 1;
  const std::vector<int>& labels = references.labels;
  const Index n_known = std::ssize(labels);
  Matrix light = references.rows;
  append_rows(light, strangers);
  const Index n = light.rows();

  std::vector<double> sizes(std::ranges::max(labels) + 1);
  for (const int label : labels) ++sizes[label];
  std::vector<OverlapLoss::Pair> pairs;
  for (std::int32_t k = 0; k < n; ++k) {
    const double weight = k < n_known ? 1 / sizes[labels[k]]
                                      : settings.strangers.weight_in_search / double(n - n_known);
    for (std::int32_t l = 0; l < std::min<Index>(k, n_known); ++l) {
      if (k < n_known && labels[k] == labels[l]) continue;
      pairs.push_back({k, l, std::log(weight / sizes[labels[l]])});
    }
  }

  // A pair that even the ideal spectrometer confuses would drown the others in the sum.
  Matrix ideal = counts_through(instrument, {.n_columns = light.cols()}, light).transposed();
  OverlapLoss every_pair(pairs, shape, ratios_only);
  const auto log_gaps = every_pair.log_gaps(ideal);
  const double hopeless = std::min(0.5 / shape, 0.02 * std::ranges::max(log_gaps));
  std::vector<OverlapLoss::Pair> separable;
  for (std::size_t p = 0; p < pairs.size(); ++p) {
    if (log_gaps[p] >= hopeless) separable.push_back(pairs[p]);
  }
  std::vector<double> typical(n_known, 1 / double(n_known));
  typical.resize(n);
  return {.light = std::move(light),
          .dark = std::vector<double>(n, instrument.dark),
          .typical = std::move(typical),
          .spectra = index_range(n),
          .loss = OverlapLoss(std::move(separable), shape, ratios_only),
          .loss_cost = double(n * n) * (2 + 100 / double(n_masks))};
}

MaskProblem variance_problem(Matrix light, const MixtureRows& rows, const Instrument& instrument) {
  const Index n = light.rows();
  std::vector<double> dark(n);
  std::vector<double> typical(n);
  dark.back() = instrument.dark;
  typical.back() = 1;
  std::vector<Index> spectra = index_range(n);
  spectra.erase(spectra.begin() + rows.n_components,
                spectra.begin() + rows.n_components + rows.n_effects);
  return {.light = std::move(light),
          .dark = std::move(dark),
          .typical = std::move(typical),
          .spectra = std::move(spectra),
          .loss = VarianceLoss(rows),
          .loss_cost = 20 * double(n * n)};
}

Matrix amount_covariance(const Matrix& counts, const MixtureRows& rows) {
  MixtureFit fit(rows, rows.spread, 1);
  fit.solve(counts);
  return fit.covariance;
}

Matrix problem_counts(const MaskProblem& problem, const Instrument& instrument,
                      const Measurements& measurements) {
  // The ideal spectrometer has no dead time.
  Instrument ideal = instrument;
  ideal.dead_time = 0;
  Matrix counts = counts_through(instrument, measurements, problem.light).transposed();
  const std::vector<double> exposures = reading_exposures(instrument, measurements);
  const std::vector<double> errors = edge_errors(instrument, measurements, problem.edge_variances);
  for (Index i = 0; i < counts.rows(); ++i) {
    if (!exposures.empty()) as_vector(counts.row(i)) += exposures[i] * as_vector(problem.dark);
    discount(problem, exposures.empty() ? ideal : instrument,
             exposures.empty() ? total_of(instrument) : exposures[i], errors[i] * errors[i],
             counts.row(i));
  }
  return counts;
}

std::vector<double> mask_gains(const Loss& loss, const Matrix& counts, const Instrument& instrument,
                               Index n_masks) {
  const double with_all = loss(counts, nullptr);
  std::vector<double> gains(n_masks);
  for (Index mask = 0; mask < n_masks; ++mask) {
    Matrix others = counts;
    for (Index detector = 0; detector < n_detectors(instrument); ++detector) {
      std::ranges::fill(others.row(detector * n_masks + mask), 0);
    }
    gains[mask] = std::max(0.0, loss(others, nullptr) - with_all);
  }
  return gains;
}

}  // namespace fewsense::spectra
