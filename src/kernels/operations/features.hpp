#pragma once

#include "kernels/operations/sampling.hpp"

namespace fewsense {

/// What a network sees of m counts: the square root of each one's share of their total, which does
/// not change with the sample's size and has an even variance, and then the log of the total.
template <class T>
FEWSENSE_SHARED void count_features(const T* counts, Index n_masks, T sum, T* features) {
  const T total = sum + T(0.5) * T(n_masks);
  for (Index i = 0; i < n_masks; ++i) features[i] = sqrt((counts[i] + T(0.5)) / total);
  features[n_masks] = log(total);
}

/// Counts and features both have rows of `width`, which is more than `n_masks`. The total is
/// scaled up to what it was before thinning, as it may itself tell the classes apart.
struct CountFeatures {
  Index rows;
  Index n_masks, width;
  ThinningChances chances;
  const float* counts;
  float* features;

  template <class V>
  FEWSENSE_SHARED void row(Index row) const {
    const float* const sample = counts + row * width;
    count_features(sample, n_masks, row_sum<V>(sample, width), features + row * width);
    features[row * width + n_masks] -= log(chances.of(row));
  }
};

/// Turns the gradient for the features into the gradient for the counts, in place.
struct CountFeaturesBack {
  Index rows;
  Index n_masks, width;
  ThinningChances chances;
  const float* features;
  float* gradient;

  template <class V>
  FEWSENSE_SHARED void row(Index row) const {
    const float* const feature = features + row * width;
    float* const slope = gradient + row * width;
    const float inverse_total = exp(-feature[n_masks]) / chances.of(row);
    float through_total = slope[n_masks];
    for (Index i = 0; i < n_masks; ++i) through_total -= 0.5F * slope[i] * feature[i];
    for (Index i = 0; i < n_masks; ++i) {
      slope[i] = (0.5F * slope[i] / feature[i] + through_total) * inverse_total;
    }
    for (Index i = n_masks; i < width; ++i) slope[i] = 0;
  }
};

/// Each column's mean, and the inverse of its standard deviation, over `n_samples` rows.
struct ColumnMoments {
  Index rows, cols;
  Index n_samples;
  const float* values;
  float* means;
  float* scales;

  template <class V>
  FEWSENSE_SHARED void lanes(Index, Index col) const {
    const V origin = load<V>(values + col);
    V sum(0);
    V squares(0);
    FEWSENSE_DEEP
    for (Index row = 0; row < n_samples; ++row) {
      const V offset = load<V>(values + row * cols + col) - origin;
      sum += offset;
      squares += offset * offset;
    }
    const V mean = sum / V(float(n_samples));
    const V variance = fmax(squares / V(float(n_samples)) - mean * mean, V(0));
    store(means + col, origin + mean);
    store(scales + col, select(variance > V(0), V(1) / sqrt(variance + V(1e-9F)), V(0)));
  }
};

struct Standardise {
  Index rows, cols;
  const float* values;
  const float* means;
  const float* scales;
  float* out;

  template <class V>
  FEWSENSE_SHARED void lanes(Index row, Index col) const {
    const Index i = row * cols + col;
    store(out + i, (load<V>(values + i) - load<V>(means + col)) * load<V>(scales + col));
  }
};

/// Each column's mean of `gradient`, and of `gradient` times `standardised`.
struct ColumnProducts {
  Index rows, cols;
  Index n_samples;
  const float* gradient;
  const float* standardised;
  float* means;
  float* products;

  template <class V>
  FEWSENSE_SHARED void lanes(Index, Index col) const {
    V sum(0);
    V product(0);
    FEWSENSE_DEEP
    for (Index row = 0; row < n_samples; ++row) {
      const Index i = row * cols + col;
      sum += load<V>(gradient + i);
      product += load<V>(gradient + i) * load<V>(standardised + i);
    }
    store(means + col, sum / V(float(n_samples)));
    store(products + col, product / V(float(n_samples)));
  }
};

/// Passes a gradient back through standardising by the batch's own moments, in place.
struct StandardiseBack {
  Index rows, cols;
  const float* standardised;
  const float* scales;
  const float* means;
  const float* products;
  float* gradient;

  template <class V>
  FEWSENSE_SHARED void lanes(Index row, Index col) const {
    const Index i = row * cols + col;
    const V explained = load<V>(means + col) + load<V>(standardised + i) * load<V>(products + col);
    store(gradient + i, (load<V>(gradient + i) - explained) * load<V>(scales + col));
  }
};

}  // namespace fewsense
