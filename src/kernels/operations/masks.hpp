#pragma once

// Masks being designed are held as columns x masks, each cell the sigmoid of a logit.

#include "kernels/adam.hpp"

namespace fewsense {

/// A cell with this logit is off for good.
constexpr float closed_logit = -1e9F;

/// One step of Adam down a gradient for the masks, then the masks for the next step.
struct MaskStep {
  Index rows, cols;
  AdamRule rule;
  /// What it costs for a cell to be on.
  float cell_cost;
  /// Multiplies the logits, so that raising it drives cells to 0 or 1.
  float sharpness;
  /// Uniform numbers, with which each cell is drawn as 0 or 1. Without them it stays fractional.
  const float* noise;
  const float* gradient;
  float* first;
  float* second;
  float* logits;
  float* chances;
  float* masks;

  Index row_work() const { return 4 * cols; }

  template <class V>
  FEWSENSE_SHARED void lanes(Index row, Index col) const {
    const Index i = row * cols + col;
    V chance = load<V>(chances + i);
    V mean = load<V>(first + i);
    V square = load<V>(second + i);
    const V slope = (load<V>(gradient + i) + V(cell_cost)) * chance * (V(1) - chance);
    const V logit = load<V>(logits + i) - rule.move(slope, mean, square);
    const V exponent = fmin(fmax(V(-sharpness) * logit, V(-15)), V(15));
    chance = select(logit < V(closed_logit / 2), V(0), V(1) / (V(1) + exp(exponent)));
    store(first + i, mean);
    store(second + i, square);
    store(logits + i, logit);
    store(chances + i, chance);
    store(masks + i, noise != nullptr ? select(load<V>(noise + i) < chance, V(1), V(0)) : chance);
  }
};

/// A running mean of (gradient x chance)²: about what the loss would gain if the cell were off.
struct TrackSaliency {
  Index rows, cols;
  const float* gradient;
  const float* chances;
  float* saliency;

  template <class V>
  FEWSENSE_SHARED void lanes(Index row, Index col) const {
    const Index i = row * cols + col;
    const V effect = load<V>(gradient + i) * load<V>(chances + i);
    store(saliency + i, V(0.95F) * load<V>(saliency + i) + effect * effect + V(1e-30F));
  }
};

}  // namespace fewsense
