#pragma once

#include "design/decoder.hpp"
#include "spectra/instrument.hpp"

namespace fewsense::spectra {

/// The instrument as a design stores it, with the counts that it expects.
struct CountModel {
  Instrument instrument;
  /// references x readings, at unit brightness or amount.
  Matrix counts;
  /// What each reading counts besides, whatever the brightness or amounts.
  std::vector<double> offsets;
  /// The relative error of `counts` that is allowed for before readings are said to fit nothing.
  double tolerance = 0.03;
};

void visit_fields(CountModel& model, auto&& visit) {
  visit("instrument", model.instrument);
  visit("counts", model.counts);
  visit("offsets", model.offsets);
  visit("tolerance", model.tolerance);
}

/// Adds up how far counts lie from their means, and says whether chance explains it.
class Misfit {
 public:
  explicit Misfit(double tolerance) : tolerance_(tolerance) {}

  void add(double count, double mean);
  /// Readings that follow the model fail about once in a million times, or less often.
  bool is_chance(Index n_fitted) const;

 private:
  double tolerance_;
  double deviance_ = 0;
  Index n_counts_ = 0;
};

/// What the decoders of both spectral tasks share.
class CountDecoder : public Decoder {
 public:
  explicit CountDecoder(CountModel model);

  Index n_readings() const override { return model_.counts.cols(); }
  ValueRule reading_rule() const override { return {.may_be_missing = true, .non_negative = true}; }
  Matrix measure(const Design& design, const Data& rows, const Context& context) const override;
  void check(const Design& design) const override;

  const CountModel& model() const { return model_; }
  /// The gamma shape of the brightness of simulated samples; 0 if it does not vary.
  virtual double simulated_shape() const = 0;

 protected:
  /// A reading is no evidence if it is missing, or if nothing can reach it, as in an excluded bin.
  bool counts_as_evidence(Index reading, double count) const {
    return !std::isnan(count) && reachable_[reading] != 0;
  }

 private:
  CountModel model_;
  std::vector<std::uint8_t> reachable_;
};

}  // namespace fewsense::spectra
