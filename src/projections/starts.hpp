// Projections in closed form, from which training starts.
#pragma once

#include <span>

#include "projections/space.hpp"

namespace fewsense::projections {

/// The first `count` rows of the identity.
Matrix leading_axes(Index count, Index length);

/// count x modes, orthonormal: Fisher's directions when each mode has the given noise variance,
/// then the leading modes.
Matrix discriminant_projections(const Space& space, std::span<const int> labels, Index n_classes,
                                std::span<const double> noise_variances, Index count);

/// count x modes, orthonormal: the directions in which the classes' means or spreads differ most,
/// as in Li and Wang's directional regression (2007).
Matrix contrast_projections(const Space& space, std::span<const int> labels, Index n_classes,
                            std::span<const double> noise_variances, Index count,
                            const Context& context);

}  // namespace fewsense::projections
