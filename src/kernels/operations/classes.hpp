#pragma once

// Theorem 2 for gamma-scaled classes without dark counts. With the amount's prior Gamma(a, b),
// β_c = b + Σ_i A_ci, B_c = A_c / β_c and α = a + Σ_i Y_i:
//   log p(c|Y) = Y · log B_c - a log β_c + log w_c + const,
//   ∂I/∂A_ci = E[ p(c|Y) α (log B_ci - log Σ_k p(k|Y) B_ki) ] / β_c.

#include "kernels/random.hpp"

namespace fewsense {

/// The terms that depend only on the class, which is the row.
struct PrepareClasses {
  Index rows;
  Index n_masks;
  float shape, rate;
  const float* response;
  const float* weights;
  float* decays;
  float* offsets;
  float* shares;
  float* log_shares;

  template <class V>
  FEWSENSE_SHARED void row(Index c) const {
    const float decay = rate + row_sum<V>(response + c * n_masks, n_masks);
    decays[c] = decay;
    offsets[c] = log(weights[c]) - shape * log(decay);
    for (Index i = c * n_masks; i < (c + 1) * n_masks; ++i) {
      shares[i] = (response[i] + 1e-12F) / decay;
      log_shares[i] = log(shares[i]);
    }
  }
};

struct SampleClassRates {
  Index rows;
  Index n_masks, n_classes;
  Stream stream;
  float shape, rate;
  const float* cumulative_weights;
  const float* response;
  float* rates;

  template <class V>
  FEWSENSE_SHARED void row(Index draw) const {
    Random random(stream.at(draw));
    const float* const source = response + random.choose(cumulative_weights, n_classes) * n_masks;
    const float amount = random.gamma(shape) / rate;
    for (Index i = 0; i < n_masks; ++i) rates[draw * n_masks + i] = amount * source[i];
  }
};

/// Turns each draw's Y · log B into p(c|Y), and finds its α.
struct ClassPosterior {
  Index rows;
  Index n_masks, n_classes;
  float shape;
  const float* counts;
  const float* offsets;
  float* scores;
  float* shapes;

  template <class V>
  FEWSENSE_SHARED void row(Index draw) const {
    for (Index c = 0; c < n_classes; ++c) scores[draw * n_classes + c] += offsets[c];
    softmax_times<V>(scores + draw * n_classes, n_classes, 1);
    shapes[draw] = shape + row_sum<V>(counts + draw * n_masks, n_masks);
  }
};

/// Replaces each value with its log times its row's scale.
struct ScaleLogs {
  Index rows, cols;
  const float* scales;
  float* values;

  template <class V>
  FEWSENSE_SHARED void lanes(Index row, Index col) const {
    float* const cell = values + row * cols + col;
    store(cell, V(scales[row]) * log(load<V>(cell)));
  }
};

/// `gradient` comes as E[p α log Σ p B], and `mean_shapes` as E[p α].
struct FinishClassGradient {
  Index rows, cols;
  const float* decays;
  const float* mean_shapes;
  const float* log_shares;
  float* gradient;

  template <class V>
  FEWSENSE_SHARED void lanes(Index c, Index col) const {
    const Index i = c * cols + col;
    const V own = V(mean_shapes[c]) * load<V>(log_shares + i);
    store(gradient + i, (own - load<V>(gradient + i)) / V(decays[c]));
  }
};

}  // namespace fewsense
