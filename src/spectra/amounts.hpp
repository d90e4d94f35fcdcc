#pragma once

#include "spectra/amounts_kernel.hpp"
#include "spectra/count_decoder.hpp"

namespace fewsense::spectra {

constexpr Index max_components = 200;

struct AmountModel : CountModel {
  /// How many of the components, from the first, are given out.
  Index n_wanted = 0;
  /// For each of those, an error that held-out mixtures showed beyond the model's. May be empty.
  std::vector<double> extra_deviations;
};

void visit_fields(AmountModel& model, auto&& visit) {
  visit_fields(static_cast<CountModel&>(model), visit);
  visit("n_wanted", model.n_wanted);
  visit("extra_deviations", model.extra_deviations);
}

/// The likeliest non-negative amounts of the references, and the likeliest effects with them. The
/// deviations are the Cramér-Rao bounds there, with any spread of the brightness added.
class AmountsDecoder final : public CountDecoder {
 public:
  explicit AmountsDecoder(const AmountModel& model);
  static std::shared_ptr<const Decoder> read(const Record& record);

  Index n_outputs() const override { return n_wanted_; }
  bool gives_deviations() const override { return true; }
  Index workspace_size() const override {
    return n_wanted_ + 2 * n_readings() + tables().workspace_size();
  }
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const override;
  void decode_block(const Data& readings, Index begin, Index end, Answers& answers) const override;
  Record write() const override { return Record::of(amount_model()); }
  double simulated_shape() const override {
    return model().instrument.brightness_cv ? brightness_shape(model().instrument) : 0;
  }

  AmountModel amount_model() const { return {model(), n_wanted_, extra_deviations_}; }
  /// The outputs' variances for a sample with these amounts of all the components.
  std::vector<double> variances_at(std::span<const double> amounts) const;

 private:
  MixtureTables tables() const;

  Index n_wanted_;
  std::vector<double> extra_deviations_;
  /// As in `MixtureTables`.
  std::vector<double> yields_;
  Matrix estimator_;
};

}  // namespace fewsense::spectra
