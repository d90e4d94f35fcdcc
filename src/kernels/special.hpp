#pragma once

#include "kernels/portable.hpp"

namespace fewsense {

/// For x > 0, by Stirling's series, to 1e-9. std::lgamma writes a global, which races.
FEWSENSE_SHARED double log_gamma(double x) {
  double product = 1;
  while (x < 8) product *= x++;
  const double square = x * x;
  const double series = (1.0 / 12 - (1.0 / 360 - 1 / (1260 * square)) / square) / x;
  return (x - 0.5) * log(x) - x + 0.9189385332046727 + series - log(product);
}

/// exp(digamma(x)) for x > 0, to 1e-5 of its value: the geometric mean of Gamma(x, 1).
template <class V>
FEWSENSE_SHARED V exp_digamma(V x) {
  // digamma(x) = digamma(x + 3) - 1/x - 1/(x + 1) - 1/(x + 2), then an asymptotic series.
  const V steps = (V(3) * x * (x + V(2)) + V(2)) / (x * (x + V(1)) * (x + V(2)));
  const V centre = x + V(2.5F);
  const V inverse = V(1) / centre;
  const V series = centre + inverse * (V(1.0F / 24) - V(37.0F / 5760) * inverse * inverse);
  return series * exp(-fmin(steps, V(40)));
}

/// The sum of a row, in lanes as far as they reach.
template <class V>
FEWSENSE_SHARED float row_sum(const float* row, Index size) {
  V sums(0);
  Index i = 0;
  FEWSENSE_DEEP
  for (; i + lane_count<V> <= size; i += lane_count<V>) sums += load<V>(row + i);
  float sum = sum_lanes(sums);
  for (; i < size; ++i) sum += row[i];
  return sum;
}

/// Turns scores into their softmax times `total`.
template <class V>
FEWSENSE_SHARED void softmax_times(float* scores, Index size, float total) {
  float greatest = scores[0];
  for (Index i = 1; i < size; ++i) greatest = scores[i] > greatest ? scores[i] : greatest;
  // The floor keeps subnormal numbers, which are slow, out of the products that follow.
  Index i = 0;
  for (; i + lane_count<V> <= size; i += lane_count<V>) {
    store(scores + i, exp(fmax(load<V>(scores + i) - V(greatest), V(-30))));
  }
  for (; i < size; ++i) scores[i] = exp(scores[i] - greatest > -30 ? scores[i] - greatest : -30);
  const float scale = total / row_sum<V>(scores, size);
  for (i = 0; i < size; ++i) scores[i] *= scale;
}

}  // namespace fewsense
