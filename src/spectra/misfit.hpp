#pragma once

// Whether counts fit their means. V is double, or lanes of doubles.

#include <algorithm>

#include "kernels/portable.hpp"

namespace fewsense::spectra {

using std::max;
using std::min;

/// Counts are taken to be at least this, so that their logarithms are finite.
constexpr double least_count = 1e-12;

/// A count's Poisson deviance, shrunk to allow its mean a relative error of `tolerance`.
template <class V>
FEWSENSE_SHARED V misfit_of(V count, V mean, double tolerance) {
  const V deviance = V(2) * (mean - count + count * log(max(count, V(least_count)) / mean));
  return deviance / (V(1) + V(tolerance * tolerance) * mean);
}

/// Whether chance explains a sum of misfits, given the number of counts less that of the values
/// fitted to them. Counts that follow the model fail about once in a million times, or less often.
template <class V>
FEWSENSE_SHARED auto is_chance(V misfit, V n_free) {
  // The chi-squared quantile of Wilson and Hilferty. A small count's mean deviance reaches 1.16.
  const V freedom = V(1.16) * max(V(1), n_free);
  const V variance = V(2.0 / 9) / freedom;
  const V root = V(1) - variance + V(4.75) * sqrt(variance);
  return misfit <= freedom * root * root * root;
}

}  // namespace fewsense::spectra
