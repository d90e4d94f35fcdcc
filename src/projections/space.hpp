#pragma once

#include <span>
#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/data.hpp"
#include "kernels/random.hpp"

namespace fewsense::projections {

/// The training rows along their leading modes, where projections are designed: no column that
/// lies outside them tells anything, so nothing need be columns x columns.
struct Space {
  /// In the data's units.
  std::vector<double> mean;
  /// The root mean square of the columns' standard deviations, and the unit of all below.
  double unit = 1;
  /// modes x columns, with orthonormal rows.
  Matrix modes;
  /// rows x modes.
  Matrix scores;
  /// Of each mode's scores.
  std::vector<double> variances;
  /// Of each reading. It is never quite zero, so that no design leans on rounding error.
  double noise_variance = 0;
};

/// Up to `most_modes`, but at least `least_modes`: random directions follow if the data has fewer.
Space find_space(const Data& rows, Index least_modes, Index most_modes, double noise,
                 const Context& context);

/// count x length, orthonormal.
Matrix random_projections(Index count, Index length, Stream stream);

/// The first `count` rows of the identity.
Matrix leading_axes(Index count, Index length);

/// The covariance of values that are centred already.
Matrix second_moments(const Matrix& values, const Context& context);

/// The lower Cholesky factor, with a ridge just large enough for rounding error.
Matrix factorised(Matrix covariance);

/// classes x dimensions. A class without rows has zeros.
Matrix class_means(const Matrix& values, std::span<const int> labels, Index n_classes);

/// The covariance of the rows about their class's mean.
Matrix within_covariance(const Matrix& values, std::span<const int> labels, Index n_classes,
                         const Context& context);

/// count x modes, orthonormal: Fisher's directions when each mode has the given noise variance,
/// then the leading modes.
Matrix discriminant_projections(const Space& space, std::span<const int> labels, Index n_classes,
                                std::span<const double> noise_variances, Index count,
                                const Context& context);

/// count x modes, orthonormal: the directions in which the classes' means or spreads differ most,
/// as in Li and Wang's directional regression (2007).
Matrix contrast_projections(const Space& space, std::span<const int> labels, Index n_classes,
                            std::span<const double> noise_variances, Index count,
                            const Context& context);

}  // namespace fewsense::projections
