#pragma once

#include <variant>

#include "spectra/effects_evidence.hpp"

namespace fewsense::spectra {

struct ClassModel : CountModel {
  /// Each reference's class.
  std::vector<int> labels;
  Index n_classes = 0;
  /// strangers x readings: the counts of substances outside the library. None for a closed set.
  Matrix strangers;
  /// The least `Support::evidence` that earns a sample of the planned brightness a name.
  double least_support = 0;
  /// For each class, or for none: the least probability that an answer of it leaves to the others.
  std::vector<double> doubts;
};

/// How well counts bear out that a sample is in the library.
struct Support {
  /// The log likelihood ratio of the library over the strangers. It is infinite if there are none,
  /// and minus infinite if the counts fit no reference.
  double evidence;
  /// What is forgiven for dim light.
  double allowance = 0;

  bool reaches(double least) const {
    return evidence >=
           std::max(least - allowance, std::min(least, settings.strangers.dim_evidence));
  }
};

void visit_fields(ClassModel& model, auto&& visit) {
  visit_fields(static_cast<CountModel&>(model), visit);
  visit("labels", model.labels);
  visit("n_classes", model.n_classes);
  visit("strangers", model.strangers);
  visit("least_support", model.least_support);
  visit("doubts", model.doubts);
}

/// The posterior over equally likely classes, each an equal mixture of its references.
class PosteriorDecoder final : public CountDecoder {
 public:
  explicit PosteriorDecoder(const ClassModel& model);
  static std::shared_ptr<const Decoder> read(const Record& record);

  Index n_outputs() const override { return n_classes_; }
  Index workspace_size() const override;
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const override;
  void decode_block(const Data& readings, Index begin, Index end, Answers& answers) const override;
  Record write() const override { return Record::of(class_model()); }
  double simulated_shape() const override { return brightness_shape(model().instrument); }

  /// Fills the probabilities, given that the sample is in the library.
  Support support(std::span<const double> readings, std::span<double> probabilities,
                  std::span<double> workspace) const;

  ClassModel class_model() const;
  /// Roughly the multiplications in decoding one sample.
  double cost() const;

 private:
  using Evidence = std::variant<ClosedEvidence, DarkEvidence, EffectsEvidence>;

  Evidence choose_evidence();
  void decode_closed(MatrixView<const double> counts, Index first, Answers& answers) const;
  bool fits_exactly(std::span<const double> counts, std::span<const double> terms) const;
  bool lacks_light(std::span<const double> counts, std::span<const double> terms) const;
  void sum_classes(std::span<const double> chances, std::span<double> values) const;

  std::vector<int> labels_;
  Index n_classes_;
  Matrix strangers_;
  double least_support_;
  std::vector<double> doubts_;
  Evidence evidence_;
  std::optional<StrangerEvidence> stranger_evidence_;
  Index n_terms_;
  /// The model's counts and offsets, padded for `counts_fit`.
  Matrix light_;
  std::vector<double> dark_;
  BrightnessRange brightness_;
};

/// Makes an unknown sample's probabilities all but equal. The greatest is still the nearest match.
void flatten(std::span<double> probabilities);

}  // namespace fewsense::spectra
