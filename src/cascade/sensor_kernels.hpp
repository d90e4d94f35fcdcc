// The loops over all the sensors that each step of a cascade runs.
#pragma once

#include <cstdint>

#include "fewsense/matrix.hpp"

namespace fewsense::cascade {

/// Rounding must not leave a reading that repeats another with no variance.
constexpr double least_variance = 1e-6;

/// One Gaussian's view of a new reading.
struct Conditioning {
  /// The Cholesky factor's columns so far, and a last row that receives the new one.
  MatrixView<double> factors;
  /// The sensor's row of the covariance.
  const float* covariances;
  Index sensor;
  /// The reading's standard deviation given those before it, and how many of them it is off by.
  double spread;
  double surprise;
};

template <class Isa>
void condition(Isa isa, const Conditioning& step, double* means, double* variances);

/// By sensor, the variance between the classes over that within them, and a little for spreads that
/// differ. The classes' weights sum to 1.
template <class Isa>
void variance_ratios(Isa isa, const double* weights, MatrixView<const double> means,
                     MatrixView<const double> variances, double* ratios);

/// The latent classes that count. Those of a class are neighbours.
struct LikelyLatents {
  MatrixView<const std::uint8_t> table;
  /// For each: its row, its share of its class, and, for the last of a class, that class's
  /// probability, or else 0.
  MatrixView<const double> list;
};

/// By column of the table, Σ P(c) p(c) log(p(c) / p), where p(c) is the column's mean in class c
/// and p is the mean of those.
template <class Isa>
void information_terms(Isa isa, const LikelyLatents& latents, double* terms);

}  // namespace fewsense::cascade
