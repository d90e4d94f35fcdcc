#pragma once

#include <vector>

#include "sensors/pool.hpp"

namespace fewsense::sensors {

/// Devices that explain the targets in a way that no straight line shows.
struct Patterns {
  /// The most telling first.
  Devices devices;
  /// The share of the targets' variance that each completes a pattern for.
  std::vector<double> gains;

  /// Whether there are some, and the design has them all.
  bool lie_within(const Devices& design) const;
};

/// Looks, in what the linear `design` leaves unexplained, for curves of one column, products of
/// two, and grids of two or three. A greedy search cannot find such a set, as no column of it says
/// anything alone. A pattern is kept if chance cannot account for it and it explains more than the
/// sensors that it would displace.
Patterns find_patterns(const Pool& pool, const Devices& design);

/// Adds the patterns' gains to those of their devices in a linear ranking.
void credit_patterns(const Patterns& patterns, Ranking& ranking);

}  // namespace fewsense::sensors
