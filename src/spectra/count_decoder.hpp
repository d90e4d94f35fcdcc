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
  /// 1 for each reading that light can reach. Another, such as an excluded bin, is no evidence.
  std::span<const double> reachable() const { return reachable_; }

 private:
  CountModel model_;
  std::vector<double> reachable_;
};

}  // namespace fewsense::spectra
