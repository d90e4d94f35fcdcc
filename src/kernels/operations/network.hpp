#pragma once

#include <cstdint>

#include "kernels/adam.hpp"
#include "kernels/special.hpp"

namespace fewsense {

/// Adds the bias to each row, and raises the result to at least `floor`.
struct AddBias {
  Index rows, cols;
  const float* bias;
  float floor;
  float* values;

  template <class V>
  FEWSENSE_SHARED void lanes(Index row, Index col) const {
    float* const cell = values + row * cols + col;
    store(cell, fmax(load<V>(cell) + load<V>(bias + col), V(floor)));
  }
};

/// Passes a gradient back through rectified units.
struct BlockInactive {
  Index rows, cols;
  const float* activations;
  float* gradient;

  template <class V>
  FEWSENSE_SHARED void lanes(Index row, Index col) const {
    const Index i = row * cols + col;
    store(gradient + i, select(load<V>(activations + i) > V(0), load<V>(gradient + i), V(0)));
  }
};

/// Replaces each row's scores with the gradient of the mean cross-entropy.
struct CrossEntropyGradient {
  Index rows;
  Index n_classes;
  /// Each row's place in `labels`.
  const std::int32_t* source_rows;
  const std::int32_t* labels;
  float* scores;

  template <class V>
  FEWSENSE_SHARED void row(Index row) const {
    float* const score = scores + row * n_classes;
    softmax_times<V>(score, n_classes, 1 / float(rows));
    score[labels[source_rows[row]]] -= 1 / float(rows);
  }
};

/// One step down the gradient, after shrinking each parameter by the factor `keep`.
struct AdamDescent {
  Index rows, cols;
  AdamRule rule;
  float keep;
  const float* gradient;
  float* first;
  float* second;
  float* parameters;

  template <class V>
  FEWSENSE_SHARED void lanes(Index row, Index col) const {
    const Index i = row * cols + col;
    V mean = load<V>(first + i);
    V square = load<V>(second + i);
    const V move = rule.move(load<V>(gradient + i), mean, square);
    store(parameters + i, V(keep) * load<V>(parameters + i) - move);
    store(first + i, mean);
    store(second + i, square);
  }
};

}  // namespace fewsense
