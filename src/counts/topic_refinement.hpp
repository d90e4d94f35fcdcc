#pragma once

#include "counts/batches.hpp"
#include "information/device_gradient.hpp"

namespace fewsense::counts {

/// The decoder's own loss as a function of the masks: it reads some of a row's counts through
/// them, and predicts the rest. The gradient runs back through every update of the posterior.
class TopicRefinement {
 public:
  /// `loadings` are columns x padded topics, and `dark` has a rate for each mask.
  TopicRefinement(Backend& backend, const Data& rows, Index n_entries, const Array<float>& loadings,
                  Index n_topics, std::span<const double> dark, AmountModel model, Stream stream);

  const Batches& batches() const { return batches_; }
  /// The gradient, on the next batch, of -Σ log p(predicted count) over the batch's rows.
  void find_gradient(const Array<float>& masks, Index step, const Array<float>& mask_gradient);

 private:
  /// What one update leaves for the way back.
  struct Update {
    Array<float> inverse_rates, ratios, pulls, amounts;
  };

  const Array<float>& amounts_before(std::size_t update) const {
    return update == 0 ? prior_amounts_ : updates_[update - 1].amounts;
  }
  void decode(Index n);
  void decode_back(Index n);

  Backend& backend_;
  Array<float> loadings_;
  Index n_topics_;
  bool has_dark_;
  AmountModel model_;
  Stream stream_;
  Batches batches_;
  std::vector<Update> updates_;
  Array<float> dark_, scales_, response_, response_gradient_, held_out_ratios_;
  Array<float> readings_, reading_gradient_, rate_gradient_, ones_;
  Array<float> prior_amounts_, amount_gradient_, total_gradient_;
};

}  // namespace fewsense::counts
