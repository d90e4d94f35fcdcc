#pragma once

#include <algorithm>

#include "fewsense/counts.hpp"

namespace fewsense::counts {

/// A sum may pass its limit by this factor, so that thirty costs of 0.1 fit a budget of 3.
constexpr double rounding_slack = 1 + 1e-12;

constexpr Index max_masks = 4096;
constexpr Index max_mask_cells = 200'000'000;
constexpr Index most_masks(Index n_columns) {
  return std::min(max_masks, max_mask_cells / n_columns);
}

/// Refuses options that are out of range, limits that cannot all hold, and given masks that break
/// them. Sets `n_masks` to the number of any masks given.
void check_mask_options(MaskOptions& options, const Examples& examples);

/// Whether the design has masks, and does not simply read every column.
inline bool has_masks(const MaskOptions& options) {
  return options.n_masks || options.limits.budget;
}

}  // namespace fewsense::counts
