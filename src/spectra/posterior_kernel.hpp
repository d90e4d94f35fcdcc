#pragma once

#include <span>

#include "fewsense/matrix.hpp"

namespace fewsense::spectra {

/// These kernels read whole vectors, so each of their arrays is padded to this length.
constexpr Index in_whole_vectors(Index size) { return (size + 7) / 8 * 8; }

/// The terms of a posterior with dark counts, each a reference with a gamma prior on its
/// brightness.
struct DarkTerms {
  /// readings x terms: the counts from light, at unit brightness.
  MatrixView<const double> light;
  const double* shapes;
  const double* rates;
  /// What each term's score has besides the integral over the brightness.
  const double* constants;
};

/// Each term's log evidence by Laplace's method in the logarithm of the brightness, to second
/// order, and the curvature c at its peak. The error is about 1 / c² at most. NaN counts are left
/// out.
template <class Isa>
void score_by_laplace(Isa isa, const DarkTerms& terms, std::span<const double> counts,
                      std::span<const double> dark, double* scores, double* curvatures);

/// One reference's mean counts, and how far a sample may differ from them.
struct ReferenceCounts {
  const double* light;
  const double* dark;
  bool has_dark;
  double least_brightness;
  double most_brightness;
  double tolerance;
};

/// Whether chance explains the counts. The brightness is free within wide bounds, so that only
/// their ratios are tested. NaN counts, as the padding must be, are left out.
template <class Isa>
bool counts_fit(Isa isa, std::span<const double> counts, const ReferenceCounts& reference);

}  // namespace fewsense::spectra
