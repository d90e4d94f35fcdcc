#pragma once

#include <vector>

#include "kernels/random.hpp"
#include "learning/centred.hpp"

namespace fewsense::projections {

/// The training rows along their leading modes, where projections are designed: no column that
/// lies outside them tells anything, so nothing need be columns x columns.
struct Space {
  /// Scaled to a mean variance of 1: all columns alike, or each by itself.
  CentredData data;
  /// The root mean square of the columns' standard deviations, in the data's units.
  double unit = 1;
  /// modes x columns, with orthonormal rows.
  Matrix modes;
  /// rows x modes.
  Matrix scores;
  /// Of the scores.
  Matrix covariance;
  /// Of each reading. It is never quite zero, so that no design leans on rounding error.
  double noise_variance = 0;
};

/// Up to `most_modes`, but at least `least_modes`: random directions follow if the data has fewer.
Space find_space(const Data& rows, Index least_modes, Index most_modes, double noise,
                 bool standardise, const Context& context);

/// count x length, orthonormal.
Matrix random_projections(Index count, Index length, Stream stream);

}  // namespace fewsense::projections
