#pragma once

#include "spectra/amounts_kernel.hpp"
#include "spectra/count_decoder.hpp"

namespace fewsense::spectra {

constexpr Index max_components = 200;

/// The likeliest non-negative amounts of the references, of which the first `n_wanted` are given
/// out. Their deviations are the Cramér-Rao bounds there, with any spread of the brightness added.
class AmountsDecoder final : public CountDecoder {
 public:
  AmountsDecoder(CountModel model, Index n_wanted);
  static std::shared_ptr<const Decoder> read(const Record& record);

  Index n_outputs() const override { return n_wanted_; }
  bool gives_deviations() const override { return true; }
  Index workspace_size() const override { return tables().workspace_size(); }
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const override;
  void decode_block(const Data& readings, Index begin, Index end, Answers& answers) const override;
  Record write() const override;
  double simulated_shape() const override {
    return model().instrument.brightness_cv ? brightness_shape(model().instrument) : 0;
  }

 private:
  MixtureTables tables() const;

  Index n_wanted_;
  /// As in `MixtureTables`.
  std::vector<double> yields_;
  Matrix estimator_;
};

}  // namespace fewsense::spectra
