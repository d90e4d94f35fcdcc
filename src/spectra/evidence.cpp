#include "spectra/evidence.hpp"

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "kernels/special.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense::spectra {

std::vector<double> log_class_shares(const std::vector<int>& labels, Index n_classes) {
  require_between("the number of classes", double(n_classes), 2, max_classes);
  std::vector<double> sizes(n_classes);
  for (const int label : labels) {
    require_between("a reference's class", label, 0, double(n_classes - 1));
    ++sizes[label];
  }
  std::vector<double> shares(labels.size());
  std::ranges::transform(labels, shares.begin(),
                         [&](int label) { return -std::log(sizes[label]); });
  return shares;
}

ClosedEvidence::ClosedEvidence(const CountModel& model, std::span<const double> reachable,
                               std::vector<double> log_shares)
    : prior_(brightness_prior(model.instrument)),
      log_shares_(std::move(log_shares)),
      means_(model.counts.transposed()),
      weights_(means_.rows(), n_references() + 1, 1),
      totals_(n_references()),
      penalties_(n_references() * std::max<Index>(1, std::ssize(prior_))) {
  if (prior_.empty()) as_eigen(means_).colwise() += as_vector(model.offsets);
  as_eigen(means_).array().colwise() *= as_vector(reachable).array();
  as_eigen(weights_).leftCols(n_references()) = as_eigen(means_).array() + least_count;
  log_in_place(std::span(weights_.begin(), weights_.end()));
  as_eigen(weights_).rightCols(1).setOnes();
  as_eigen(weights_).array().colwise() *= as_vector(reachable).array();
  as_vector(totals_) = as_eigen(means_).colwise().sum();
  find_penalties(totals_, penalties_);
}

// A term loses its total mean count or, with a gamma brightness, a multiple of log(rate + total).
void ClosedEvidence::find_penalties(std::span<const double> totals,
                                    std::span<double> penalties) const {
  if (prior_.empty()) {
    std::ranges::copy(totals, penalties.begin());
    return;
  }
  auto parts = penalties;
  for (const GammaPrior& part : prior_) {
    as_vector(take(parts, n_references())) = as_vector(totals).array().max(0.0) + part.gamma.rate();
  }
  log_in_place(penalties);
}

void ClosedEvidence::combine(std::span<const double> sums, std::span<const double> penalties,
                             std::span<double> terms) const {
  const Index n = n_references();
  const auto fill_part = [&](Index first, double constant, double factor) {
    for (Index k = 0; k < n; ++k) {
      terms[first + k] = constant + log_shares_[k] + sums[k] - factor * penalties[first + k];
    }
  };
  if (prior_.empty()) fill_part(0, 0, 1);
  for (Index p = 0; p < std::ssize(prior_); ++p) {
    const auto& [log_weight, gamma] = prior_[p];
    const double shape = gamma.shape() + sums[n];
    fill_part(p * n, log_weight + gamma.log_normaliser() + log_gamma(shape), shape);
  }
}

void ClosedEvidence::score(std::span<const double> counts, std::span<const double> weights,
                           std::span<double> terms, std::span<double> workspace) const {
  const auto sums = take(workspace, weights_.cols());
  const auto totals = take(workspace, n_references());
  std::ranges::fill(sums, 0);
  bool whole = true;
  for (Index i = 0; i < weights_.rows(); ++i) {
    const double weight = std::isnan(counts[i]) ? 0 : weights.empty() ? 1 : weights[i];
    if (counts[i] > 0) as_vector(sums) += weight * counts[i] * as_vector(weights_.row(i));
    if (weight == 1) continue;
    if (std::exchange(whole, false)) std::ranges::copy(totals_, totals.begin());
    as_vector(totals) -= (1 - weight) * as_vector(means_.row(i));
  }
  if (whole) {
    combine(sums, penalties_, terms);
    return;
  }
  const auto penalties = take(workspace, std::ssize(penalties_));
  find_penalties(totals, penalties);
  combine(sums, penalties, terms);
}

void ClosedEvidence::score(MatrixView<const double> counts, MatrixView<double> terms) const {
  Matrix sums = Matrix::unset(counts.rows, weights_.cols());
  multiply(counts, weights_, sums.view());
  std::vector<double> workspace(workspace_size());
  for (Index row = 0; row < counts.rows; ++row) {
    if (std::isnan(sums.row(row).back())) {
      score(counts.row(row), terms.row(row), workspace);
    } else {
      combine(sums.row(row), penalties_, terms.row(row));
    }
  }
}

DarkEvidence::DarkEvidence(const CountModel& model, const std::vector<int>& labels,
                           const std::vector<double>& log_shares)
    : prior_(brightness_prior(model.instrument)),
      dark_(model.offsets),
      light_(model.counts.cols(), in_whole_vectors(std::ssize(labels) * std::ssize(prior_))),
      shapes_(light_.cols(), 1),
      rates_(light_.cols(), 1),
      constants_(light_.cols()) {
  const double all_dark = as_vector(dark_).sum();
  for (const auto& [log_weight, gamma] : prior_) {
    for (Index k = 0; k < std::ssize(labels); ++k) {
      const Index term = std::ssize(labels_);
      labels_.push_back(labels[k]);
      log_weights_.push_back(log_weight + log_shares[k]);
      as_eigen(light_).col(term) = as_vector(model.counts.row(k)).array() + least_count;
      shapes_[term] = gamma.shape();
      rates_[term] = gamma.rate();
      constants_[term] = log_weights_[term] + gamma.log_normaliser() - all_dark;
    }
  }
}

void DarkEvidence::score(std::span<const double> counts, std::span<double> terms,
                         std::span<double> workspace) const {
  const auto scores = take(workspace, light_.cols());
  const auto curvatures = take(workspace, light_.cols());
  const DarkTerms tables{light_, shapes_.data(), rates_.data(), constants_.data()};
  dispatch([&](auto isa) {
    score_by_laplace(isa, tables, counts, dark_, scores.data(), curvatures.data());
  });
  std::ranges::copy(scores.first(terms.size()), terms.begin());
  refine(counts, curvatures, terms, workspace);
}

void DarkEvidence::refine(std::span<const double> counts, std::span<const double> curvatures,
                          std::span<double> terms, std::span<double> workspace) const {
  constexpr double sharp_enough = 30;
  const Index best = argmax(terms);
  const double cutoff = terms[best] - 8;
  bool contested = false;
  for (Index term = 0; term < std::ssize(terms); ++term) {
    contested |= terms[term] > cutoff && labels_[term] != labels_[best];
  }
  const auto seen = take(workspace, light_.rows());
  const auto light = take(workspace, light_.rows());
  for (Index term = 0; contested && term < std::ssize(terms); ++term) {
    if (terms[term] <= cutoff || curvatures[term] >= sharp_enough) continue;
    for (Index i = 0; i < light_.rows(); ++i) {
      seen[i] = std::isnan(counts[i]) ? 0 : counts[i];
      light[i] = std::isnan(counts[i]) ? 0 : light_(i, term);
    }
    const GammaAmount& gamma = prior_[term * prior_.size() / terms.size()].gamma;
    terms[term] = log_weights_[term] + gamma.posterior(seen, light, dark_).log_evidence;
  }
}

}  // namespace fewsense::spectra
