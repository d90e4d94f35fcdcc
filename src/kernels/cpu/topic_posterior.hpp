#pragma once

#include <vector>

#include "kernels/topic_posterior.hpp"

namespace fewsense {

/// The response in both orientations, cut into panels of a few rows that are read front to back.
struct PackedResponse {
  static constexpr Index panel_rows = 6;

  PackedResponse() = default;
  PackedResponse(MatrixView<const float> response, Index n_topics, Index n_masks);

  std::vector<float> mask_panels;
  std::vector<float> topic_panels;
};

/// Samples [begin, end), on this thread.
template <class Isa>
void topic_posterior_kernel(Isa isa, const TopicPosterior& problem, const PackedResponse& packed,
                            Index begin, Index end);

}  // namespace fewsense
