#pragma once

// A classifier's evidence where the instrument or the samples depart from the references.

#include "spectra/evidence.hpp"

namespace fewsense::spectra {

/// The log evidence of each kind of sample with each reference, which vary fastest. A kind is a
/// part of the brightness prior or, last, a sample that departs further than is usual.
class EffectsEvidence {
 public:
  EffectsEvidence(const CountModel& model, const std::vector<int>& labels,
                  std::vector<double> log_shares);

  Index n_terms() const { return std::ssize(kinds_) * n_references(); }
  Index workspace_size() const { return n_readings_ + 3 * in_whole_vectors(n_references()); }
  /// Over the saturated model's likelihood. Returns whether the likeliest term explains the counts.
  bool score(const CountDecoder& decoder, std::span<const double> counts, std::span<double> terms,
             std::span<double> workspace) const;

 private:
  struct Kind {
    GammaPrior brightness;
    double scale;
    double spread;
  };

  Index n_references() const { return std::ssize(log_shares_); }

  std::vector<Kind> kinds_;
  std::vector<double> log_shares_;
  Index n_readings_;
  /// As in `EffectTerms`.
  Matrix table_;
  BrightnessRange brightness_;
};

/// The same for the whole population of strangers, whose dark counts are taken for light.
class StrangerEvidence {
 public:
  /// `counts` is strangers x readings.
  StrangerEvidence(const CountModel& model, const Matrix& counts);

  Index workspace_size() const {
    return n_readings_ + evidence_.n_terms() + evidence_.workspace_size();
  }
  double score(const CountDecoder& decoder, std::span<const double> counts,
               std::span<double> workspace) const;

 private:
  Index n_readings_;
  ClosedEvidence evidence_;
};

}  // namespace fewsense::spectra
