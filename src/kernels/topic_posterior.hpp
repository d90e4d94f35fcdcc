#pragma once

// The approximate posterior of gamma amounts S, given counts Y ~ Poisson(S A + dark). Amount t is
// Gamma(α_t, 1 / c_t), where c_t = 1 / (rate + Σ_i A_ti). From the prior mean, each update sets
//   α_t = shape + w_t Σ_i A_ti Y_i / ((w A)_i + dark_i),
// with w_t either the mean α_t c_t, or the geometric mean exp(digamma(α_t)) c_t of variational
// Bayes.

#include "kernels/special.hpp"

namespace fewsense {

/// Added to every dark rate, so that no rate is zero.
constexpr float least_float_rate = 1e-12F;

/// The next w, from the last one and its `pull`, the sum over masks above.
template <class V>
FEWSENSE_SHARED V next_weight(V weight, V pull, V scale, float shape, bool geometric) {
  const V alpha = V(shape) + weight * pull;
  return (geometric ? exp_digamma(alpha) : alpha) * scale;
}

/// All the updates for many samples. Rows may be wider than `n_masks` and `n_topics`.
struct TopicPosterior {
  Index n_masks, n_topics;
  /// samples x masks.
  MatrixView<const float> counts;
  /// topics x masks.
  MatrixView<const float> response;
  /// For each mask, and positive.
  const float* dark;
  /// c, for each topic.
  const float* scales;
  float shape, rate;
  int iterations;
  bool geometric;
  /// samples x topics: the posterior means.
  MatrixView<float> amounts;
};

}  // namespace fewsense
