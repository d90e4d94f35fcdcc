#include "kernels/cpu/topic_posterior.hpp"

namespace fewsense {

PackedResponse::PackedResponse(MatrixView<const float> response, Index n_topics, Index n_masks)
    : mask_panels((n_masks + panel_rows) * n_topics),
      topic_panels((n_topics + panel_rows) * n_masks) {
  for (Index t = 0; t < n_topics; ++t) {
    for (Index i = 0; i < n_masks; ++i) {
      mask_panels[(i / panel_rows * n_topics + t) * panel_rows + i % panel_rows] = response(t, i);
      topic_panels[(t / panel_rows * n_masks + i) * panel_rows + t % panel_rows] = response(t, i);
    }
  }
}

}  // namespace fewsense
