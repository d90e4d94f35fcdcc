#pragma once

#include "design/decoder.hpp"
#include "spectra/detector.hpp"
#include "spectra/instrument.hpp"

namespace fewsense::spectra {

/// The instrument as a design stores it, with the counts that it expects. docs/spectral-decoders.md
/// describes each field.
struct CountModel {
  Instrument instrument;
  /// references x readings, at unit brightness or amount.
  Matrix counts;
  /// What each reading counts besides, whatever the brightness or amounts.
  std::vector<double> offsets;
  /// Each reading's exposure, over which its dead time adds up. Empty for the ideal spectrometer.
  std::vector<double> exposures;
  /// (owners · n_effects) x readings: what one standard deviation of each random effect adds to the
  /// counts of each class, or of each component and then of the offsets. `Drift`'s come first.
  Matrix effects;
  Index n_effects = 0;
  /// The factor by which calibrating has shrunk the effects of the optics.
  double drift_scale = 1;
  /// The relative error of each reading besides. Empty if there is none.
  std::vector<double> spreads;
  /// The relative error that is allowed for before readings are said to fit nothing.
  double tolerance = settings.samples.tolerance;

  MatrixView<const double> effects_of(Index owner) const {
    return effects.view().row_range(owner * n_effects, (owner + 1) * n_effects);
  }
};

void visit_fields(CountModel& model, auto&& visit) {
  visit("instrument", model.instrument);
  visit("counts", model.counts);
  visit("offsets", model.offsets);
  visit("exposures", model.exposures);
  visit("effects", model.effects);
  visit("n_effects", model.n_effects);
  visit("drift_scale", model.drift_scale);
  visit("spreads", model.spreads);
  visit("tolerance", model.tolerance);
}

/// A model with no counts yet: the instrument, and these masks' dark counts and exposures.
CountModel empty_model(const Instrument& instrument, const Measurements& measurements);

/// Adds an independent relative error to every reading.
void add_spread(CountModel& model, double spread);

/// Appends `more` effects to those of each of `n_owners`. `more` has equally many rows for each.
void append_effects(CountModel& model, Index n_owners, const Matrix& more);

/// What the decoders of both spectral tasks share.
class CountDecoder : public Decoder {
 public:
  /// `n_owners` is the number of sets of effects.
  CountDecoder(CountModel model, Index n_owners);

  Index n_readings() const override { return model_.counts.cols(); }
  /// A sample is familiar if it gets an answer, so a workspace must have room for the outputs.
  bool screen(std::span<double> readings, std::span<double> workspace) const override;
  Matrix measure(const Design& design, const Data& rows, const Context& context) const override;
  void check(const Design& design) const override;

  const CountModel& model() const { return model_; }
  /// The gamma shape of the brightness of simulated samples; 0 if it does not vary.
  virtual double simulated_shape() const = 0;

  /// Whether counts are Poisson about the model's means, with nothing uncertain.
  bool is_poisson() const;
  /// The photons behind each reading: NaN for one that is dead, impossible or no evidence.
  /// Returns whether any was impossible.
  bool find_photons(std::span<const double> readings, std::span<double> counts) const;
  /// Each such count's `Detector::weight`; 0 for NaN. The spreads are times `scale`, with `more`
  /// added.
  void weigh(std::span<const double> counts, std::span<double> weights, double scale = 1,
             double more = 0) const;

 protected:
  /// 1 for each reading that light can reach. Another, such as an excluded bin, is no evidence.
  std::span<const double> reachable() const { return reachable_; }
  /// Makes evidence of the readings in which any row has counts.
  void reach(MatrixView<const double> counts);
  /// What the detector counts of that many photons.
  double counted(double photons, Index reading) const {
    return detector_.counted(photons, exposure(reading));
  }

 private:
  double exposure(Index reading) const {
    return model_.exposures.empty() ? HUGE_VAL : model_.exposures[reading];
  }
  double photons(std::span<const double> readings, Index reading) const;

  CountModel model_;
  Detector detector_;
  std::vector<double> reachable_;
  /// No reading below this is too large.
  double plausible_ = 0;
};

}  // namespace fewsense::spectra
