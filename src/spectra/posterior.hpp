#pragma once

#include <variant>

#include "spectra/evidence.hpp"
#include "spectra/replicates.hpp"

namespace fewsense::spectra {

/// The posterior over equally likely classes, each an equal mixture of its references.
class PosteriorDecoder final : public CountDecoder {
 public:
  PosteriorDecoder(CountModel model, std::vector<int> labels, Index n_classes);
  static std::shared_ptr<const Decoder> read(const Record& record);

  Index n_outputs() const override { return n_classes_; }
  Index workspace_size() const override;
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const override;
  void decode_block(const Data& readings, Index begin, Index end, Answers& answers) const override;
  Record write() const override;
  double simulated_shape() const override { return brightness_shape(model().instrument); }

  /// Roughly the multiplications in decoding one sample.
  double cost() const {
    const bool has_dark = std::holds_alternative<DarkEvidence>(evidence_);
    return double(n_readings() * (n_terms_ * (has_dark ? 8 : 1) + 40));
  }
  /// Each reference's class.
  const std::vector<int>& labels() const { return labels_; }

 private:
  using Evidence = std::variant<ClosedEvidence, DarkEvidence>;

  Evidence choose_evidence() const;
  void keep_evidence(std::span<const double> readings, std::span<double> counts) const;
  bool fits(std::span<const double> counts, std::span<const double> terms) const;
  void sum_classes(std::span<const double> chances, bool recognised,
                   std::span<double> values) const;

  std::vector<int> labels_;
  Index n_classes_;
  Evidence evidence_;
  Index n_terms_;
  /// The model's counts and offsets, padded for `counts_fit`.
  Matrix light_;
  std::vector<double> dark_;
  BrightnessRange brightness_;
};

}  // namespace fewsense::spectra
