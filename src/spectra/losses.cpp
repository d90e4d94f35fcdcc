#include "spectra/losses.hpp"

#include "core/eigen.hpp"
#include "core/linalg.hpp"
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
    as_eigen(roots_) = (as_eigen(counts).array() + least_count).sqrt();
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

class VarianceLoss {
 public:
  explicit VarianceLoss(Index n_wanted) : n_wanted_(n_wanted) {}

  const Matrix& covariance(const Matrix& counts) {
    const Index n = counts.cols() - 1;
    const auto response = counts.view().block(0, 0, counts.rows(), n);
    ensure_shape(weighted_, counts.rows(), n);
    ensure_shape(covariance_, n, n);
    as_eigen(weighted_) =
        as_eigen(response).array().colwise() / (as_eigen(counts).col(n).array() + least_count);
    multiply(transpose(weighted_), response, covariance_.view());
    invert_information(covariance_.view());
    return covariance_;
  }

  double operator()(const Matrix& counts, Matrix* gradient) {
    const auto wanted = covariance(counts).view().row_range(0, n_wanted_);
    const double variance = as_eigen(wanted).diagonal().cwiseAbs().sum();
    if (gradient != nullptr) {
      // The weight of each reading in the best linear estimate of each amount.
      ensure_shape(estimator_, counts.rows(), n_wanted_);
      multiply(weighted_, transpose(wanted), estimator_.view());
      multiply(estimator_, wanted, gradient->view().block(0, 0, counts.rows(), wanted.cols),
               -2 / variance);
      as_eigen(*gradient).col(wanted.cols) =
          as_eigen(estimator_).rowwise().squaredNorm() / variance;
    }
    return std::log(variance);
  }

 private:
  Index n_wanted_;
  Matrix weighted_;
  Matrix covariance_;
  Matrix estimator_;
};

}  // namespace

MaskProblem overlap_problem(Matrix light, const std::vector<int>& labels,
                            const Instrument& instrument, Index n_masks) {
  const double shape = finite_brightness_shape(instrument);
  const bool ratios_only = !instrument.brightness_cv && n_masks * n_detectors(instrument) > 1;

  const Index n = light.rows();
  std::vector<double> sizes(std::ranges::max(labels) + 1);
  for (const int label : labels) ++sizes[label];
  std::vector<OverlapLoss::Pair> pairs;
  for (std::int32_t k = 0; k < n; ++k) {
    for (std::int32_t l = 0; l < k; ++l) {
      if (labels[k] == labels[l]) continue;
      pairs.push_back({k, l, -std::log(sizes[labels[k]] * sizes[labels[l]])});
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
  return {std::move(light), std::vector<double>(n, instrument.dark),
          OverlapLoss(std::move(separable), shape, ratios_only),
          double(n * n) * (2 + 100 / double(n_masks))};
}

MaskProblem variance_problem(Matrix light, Index n_wanted, const Instrument& instrument) {
  const auto n = double(light.rows());
  std::vector<double> dark(light.rows());
  dark.back() = instrument.dark;
  return {std::move(light), dark, VarianceLoss(n_wanted), 20 * n * n};
}

Matrix amount_covariance(const Matrix& counts) { return VarianceLoss(0).covariance(counts); }

Matrix problem_counts(const MaskProblem& problem, const Instrument& instrument,
                      const Measurements& measurements) {
  Matrix counts = counts_through(instrument, measurements, problem.light).transposed();
  if (instrument.dark == 0) return counts;
  const std::vector<double> dark = dark_counts(instrument, measurements);
  as_eigen(counts) +=
      as_vector(dark).lazyProduct(as_vector(problem.dark).transpose()) / instrument.dark;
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
