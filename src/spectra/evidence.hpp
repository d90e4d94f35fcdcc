#pragma once

// The log evidence of a classifier's terms, with the brightness integrated out. A term is a part of
// the brightness prior with a reference, and the references vary fastest. NaN counts are left out.

#include "spectra/count_decoder.hpp"
#include "spectra/posterior_kernel.hpp"

namespace fewsense::spectra {

constexpr Index max_classes = 10'000;

/// The logarithm of each reference's share of its class. Refuses labels out of range.
std::vector<double> log_class_shares(const std::vector<int>& labels, Index n_classes);

/// Without dark counts, or with a fixed brightness, it has a closed form.
class ClosedEvidence {
 public:
  ClosedEvidence(const CountModel& model, std::span<const double> reachable,
                 std::vector<double> log_shares);

  Index n_terms() const { return std::ssize(penalties_); }
  Index workspace_size() const { return 2 * n_references() + 1 + n_terms(); }
  void score(std::span<const double> counts, std::span<double> terms,
             std::span<double> workspace) const {
    score(counts, {}, terms, workspace);
  }
  /// The same with a weight on each count's log likelihood, if there are any.
  void score(std::span<const double> counts, std::span<const double> weights,
             std::span<double> terms, std::span<double> workspace) const;
  /// The same for many rows, by one product.
  void score(MatrixView<const double> counts, MatrixView<double> terms) const;

 private:
  Index n_references() const { return std::ssize(log_shares_); }
  void find_penalties(std::span<const double> totals, std::span<double> penalties) const;
  void combine(std::span<const double> sums, std::span<const double> penalties,
               std::span<double> terms) const;

  std::vector<GammaPrior> prior_;
  std::vector<double> log_shares_;
  /// readings x references. With the brightness fixed, dark counts are added in.
  Matrix means_;
  /// readings x (references + 1): the logarithms of the means, then 1 to count the photons. The row
  /// of a reading that nothing can reach is zero.
  Matrix weights_;
  /// Each reference's sum of `means_`, and each term's penalty for it.
  std::vector<double> totals_;
  std::vector<double> penalties_;
};

/// With dark counts it takes Laplace's method, and quadrature where few photons leave a contest.
class DarkEvidence {
 public:
  DarkEvidence(const CountModel& model, const std::vector<int>& labels,
               const std::vector<double>& log_shares);

  Index n_terms() const { return std::ssize(labels_); }
  Index workspace_size() const { return 2 * (light_.rows() + light_.cols()); }
  void score(std::span<const double> counts, std::span<double> terms,
             std::span<double> workspace) const;

 private:
  void refine(std::span<const double> counts, std::span<const double> curvatures,
              std::span<double> terms, std::span<double> workspace) const;

  std::vector<GammaPrior> prior_;
  std::vector<double> dark_;
  /// Each term's class, and the logarithm of its prior weight.
  std::vector<int> labels_;
  std::vector<double> log_weights_;
  /// As in `DarkTerms`.
  Matrix light_;
  std::vector<double> shapes_;
  std::vector<double> rates_;
  std::vector<double> constants_;
};

}  // namespace fewsense::spectra
