#pragma once

#include <span>

#include "fewsense/context.hpp"
#include "fewsense/matrix.hpp"

namespace fewsense::sensors {

/// The s (columns x directions) that minimises Σ_i weight_i (Σ_j |s_ij| + coupling |Σ_j s_ij|)
/// subject to modes s = goalsᵀ, where `modes` is r x columns and `goals` is directions x r.
/// A column whose weight is infinite is not used. The answer is a vertex, exact to rounding.
/// Refuses goals that the usable columns cannot reach.
Matrix basis_pursuit(const Matrix& modes, const Matrix& goals, std::span<const double> weights,
                     double coupling, const Context& context);

}  // namespace fewsense::sensors
