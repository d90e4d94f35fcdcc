#pragma once

#include <optional>

#include "sensors/study.hpp"

namespace fewsense::sensors {

/// The published method: the pivots of the leading modes, and least squares for their amounts.
/// Sets the design's measurements and decoder, and the study's targets.
void design_by_qr(Study& study, std::optional<Index> n_modes, Design& design);

}  // namespace fewsense::sensors
