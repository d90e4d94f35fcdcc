#pragma once

// Showing a design for spectra on a micromirror array. The grating spreads the spectrum across the
// array's columns, so every row of mirrors shows the same pattern.

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fewsense/design.hpp"

namespace fewsense {

/// The position on the design's axis that each column of mirrors receives: c0 + c1 column + ...,
/// with columns counted from 0. It must rise or fall throughout.
std::vector<double> mirror_positions(std::span<const double> coefficients, Index n_columns);

/// The same from measured pairs of a column and its position, pairs x 2, by the least-squares
/// polynomial of degree three, or less if there are fewer than four different columns.
std::vector<double> fit_mirror_positions(const Matrix& pairs, Index n_columns);

struct MirrorPatterns {
  /// masks x columns of mirrors: 1 where at least half of a column's light belongs to open bins.
  ByteMatrix patterns;
  /// Says so if a pattern misplaces more than 5% of the range that its mask opens.
  std::vector<std::string> warnings;
};

/// `axis` holds the centres of the design's bins. Refuses masks that open bins beyond the mirrors,
/// and columns so coarse that a pattern misplaces more than half of what its mask opens.
MirrorPatterns mirror_patterns(const Design& design, std::span<const double> axis,
                               std::span<const double> positions);

struct MirrorTiming {
  /// The whole exposure. If not set, it is the design's `exposure`, taken to be in seconds.
  std::optional<double> seconds;
  /// What the array can show, in microseconds.
  std::int64_t shortest = 1;
  std::int64_t longest = std::numeric_limits<std::int64_t>::max();
  /// The patterns that it holds at once.
  Index capacity = std::numeric_limits<Index>::max();
};

/// Each mask's exposure in whole microseconds. It is empty for a design made in photons, unless
/// `seconds` is set, and for a cascade, which chooses its exposures while it runs. Refuses a
/// design that the array cannot hold or time.
std::vector<std::int64_t> mirror_exposures(const Design& design, const MirrorTiming& timing = {});

/// The microseconds in one unit of the design's photons or exposure, if the timing says.
std::optional<double> mirror_unit_time(const Design& design, const MirrorTiming& timing = {});

}  // namespace fewsense
