#pragma once

#include "spectra/count_decoder.hpp"
#include "spectra/replicates.hpp"

namespace fewsense::spectra {

/// The posterior over equally likely classes, each an equal mixture of its references, with the
/// brightness integrated out: in closed form without dark counts, and by quadrature with them.
class PosteriorDecoder final : public CountDecoder {
 public:
  PosteriorDecoder(CountModel model, std::vector<int> labels, Index n_classes);
  static std::shared_ptr<const Decoder> read(const Record& record);

  Index n_outputs() const override { return n_classes_; }
  Index workspace_size() const override { return 7 * n_terms() + 2 * n_readings(); }
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const override;
  Record write() const override;
  double simulated_shape() const override { return brightness_shape(model().instrument); }

  /// Roughly the multiplications in decoding one sample.
  double cost() const {
    return double(n_readings() * (n_terms() * (needs_quadrature_ ? 8 : 1) + 40));
  }
  /// Each reference's class.
  const std::vector<int>& labels() const { return labels_; }
  Labelled references() const { return {model().counts, labels_}; }

 private:
  Index n_references() const { return std::ssize(labels_); }
  /// A term of the posterior is a part of the brightness prior with a reference.
  Index n_terms() const { return n_references() * std::max<Index>(1, std::ssize(prior_)); }
  void score_in_closed_form(std::span<const double> readings, std::span<double> terms,
                            std::span<double> workspace) const;
  void score_roughly(std::span<const double> counts, std::span<double> terms,
                     std::span<double> workspace) const;
  void score_by_quadrature(std::span<const double> readings, std::span<double> terms,
                           std::span<double> workspace) const;
  bool fits(std::span<const double> readings, Index reference) const;

  std::vector<int> labels_;
  Index n_classes_;
  std::vector<GammaPrior> prior_;
  /// The logarithm of each reference's share of its class.
  std::vector<double> log_weights_;
  /// readings x references. With the brightness fixed, dark counts are added in.
  Matrix means_;
  Matrix log_means_;
  /// Each reference's sum of `means_`.
  std::vector<double> totals_;
  /// Dimmer samples fit no reference. It is lower where the stated spread makes them common.
  double least_brightness_ = 0.01;
  bool needs_quadrature_ = false;
};

/// The logarithm of each reference's share of its class. Refuses labels out of range.
std::vector<double> log_class_shares(const std::vector<int>& labels, Index n_classes);

}  // namespace fewsense::spectra
