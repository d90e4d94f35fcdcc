#pragma once

// The steps of topic_posterior.hpp one at a time, each with its derivative, for refining masks.

#include "kernels/topic_posterior.hpp"

namespace fewsense {

/// With r = rates + dark and r̂ = estimates + dark, replaces `rates` with r / r̂ - 1, up to a cap,
/// and `estimates` with log(r / r̂).
struct CompareRates {
  Index rows, cols;
  const float* dark;
  float* rates;
  float* estimates;

  template <class V>
  FEWSENSE_SHARED void lanes(Index row, Index col) const {
    const Index i = row * cols + col;
    const V floor = load<V>(dark + col);
    const V ratio = (load<V>(rates + i) + floor) / (load<V>(estimates + i) + floor);
    // Without the cap, a rare draw whose rate is badly underestimated would swamp the rest.
    store(rates + i, fmin(ratio, V(20)) - V(1));
    store(estimates + i, log(ratio));
  }
};

/// c for each topic, which is the row.
struct TopicScales {
  Index rows;
  Index n_masks;
  float rate;
  const float* response;
  float* scales;

  template <class V>
  FEWSENSE_SHARED void row(Index topic) const {
    scales[topic] = 1 / (rate + row_sum<V>(response + topic * n_masks, n_masks));
  }
};

/// Replaces `rates` with 1 / (rates + dark), and sets ratios = counts times that.
struct CountRatios {
  Index rows, cols;
  const float* counts;
  const float* dark;
  float* rates;
  float* ratios;

  template <class V>
  FEWSENSE_SHARED void lanes(Index row, Index col) const {
    const Index i = row * cols + col;
    const V inverse = V(1) / (load<V>(rates + i) + load<V>(dark + col));
    store(rates + i, inverse);
    store(ratios + i, load<V>(counts + i) * inverse);
  }
};

/// Turns the gradient for the ratios into that for the rates, and adds to that for the counts.
struct CountRatiosBack {
  Index rows, cols;
  const float* inverse_rates;
  const float* ratios;
  float* gradient;
  float* count_gradient;

  template <class V>
  FEWSENSE_SHARED void lanes(Index row, Index col) const {
    const Index i = row * cols + col;
    const V slope = load<V>(gradient + i) * load<V>(inverse_rates + i);
    store(count_gradient + i, load<V>(count_gradient + i) + slope);
    store(gradient + i, -slope * load<V>(ratios + i));
  }
};

struct UpdateAmounts {
  Index rows, cols;
  float shape;
  const float* scales;
  const float* amounts;
  const float* pulls;
  float* updated;

  template <class V>
  FEWSENSE_SHARED void lanes(Index row, Index col) const {
    const Index i = row * cols + col;
    store(updated + i, next_weight(load<V>(amounts + i), load<V>(pulls + i), load<V>(scales + col),
                                   shape, false));
  }
};

/// Turns the gradient for the updated amounts into the direct part of that for the earlier ones,
/// replaces `pulls` with the gradient for them, and adds to the gradient for -Σ_i A_ti.
struct UpdateAmountsBack {
  Index rows, cols;
  const float* scales;
  const float* amounts;
  const float* updated;
  float* pulls;
  float* gradient;
  float* total_gradient;

  template <class V>
  FEWSENSE_SHARED void lanes(Index row, Index col) const {
    const Index i = row * cols + col;
    const V slope = load<V>(gradient + i) * load<V>(scales + col);
    store(total_gradient + i, load<V>(total_gradient + i) + slope * load<V>(updated + i));
    store(gradient + i, slope * load<V>(pulls + i));
    store(pulls + i, slope * load<V>(amounts + i));
  }
};

/// Turns the gradient of a sum of log rates into that of the same sum over normalised amounts.
struct NormaliseBack {
  Index rows;
  Index n_topics;
  const float* amounts;
  float* gradient;

  template <class V>
  FEWSENSE_SHARED void row(Index row) const {
    const float* const amount = amounts + row * n_topics;
    float* const slope = gradient + row * n_topics;
    V along(0);
    for (Index t = 0; t < n_topics; t += lane_count<V>) {
      along += load<V>(amount + t) * load<V>(slope + t);
    }
    const float mean = sum_lanes(along) / row_sum<V>(amount, n_topics);
    for (Index t = 0; t < n_topics; ++t) slope[t] -= mean;
  }
};

}  // namespace fewsense
