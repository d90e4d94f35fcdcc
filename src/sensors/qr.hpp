#pragma once

#include <optional>

#include "sensors/problem.hpp"

namespace fewsense::sensors {

/// The published method: the pivots of the leading modes, and least squares for their amounts.
/// Sets the design's measurements and decoder, and the problem's targets.
void design_by_qr(Problem& problem, std::optional<Index> n_modes, Design& design);

}  // namespace fewsense::sensors
