#pragma once

#include "fewsense/matrix.hpp"

namespace fewsense::spectra {

/// A covariance, as its leading directions and an equal variance in every column besides.
struct Scatter {
  /// directions x columns, each as long as its standard deviation.
  Matrix directions;
  double remainder = 0;

  /// Spreads that share of the directions' variance evenly over the columns.
  void shrink(double share);
  void inflate(double variance_factor);
  /// The squared Mahalanobis length of a residual, which is 1 for each column on average.
  double distance(std::span<const double> residual) const;
};

/// That of residuals with `n_free` degrees of freedom, beyond a known variance of `noise` in each
/// column.
Scatter leading_scatter(const Matrix& residuals, Index n_free, Index most_directions,
                        double noise = 0);

}  // namespace fewsense::spectra
