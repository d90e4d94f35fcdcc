#pragma once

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
  Index workspace_size() const override { return n_components() * (n_components() + 3); }
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const override;
  Record write() const override;
  double simulated_shape() const override {
    return model().instrument.brightness_cv ? brightness_shape(model().instrument) : 0;
  }

 private:
  Index n_components() const { return response_.cols(); }
  double mean_count(Index reading, std::span<const double> amounts) const;
  double log_likelihood(std::span<const double> readings, std::span<const double> amounts) const;
  template <class Weight>
  void fill_normal_equations(std::span<const double> readings, std::span<const double> amounts,
                             Weight weight, MatrixView<double> table) const;
  void maximise_likelihood(std::span<const double> readings, std::span<double> amounts,
                           std::span<double> trial, MatrixView<double> table) const;

  Index n_wanted_;
  /// readings x components.
  Matrix response_;
};

}  // namespace fewsense::spectra
