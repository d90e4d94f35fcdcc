#pragma once

#include <span>

#include "fewsense/data.hpp"

namespace fewsense {

/// The readings with NaN wherever one keeps its value through more rows than its `longest_runs`,
/// not counting rows that only repeat the one before. Empty if none does.
Matrix without_stuck_readings(const Data& readings, std::span<const Index> longest_runs);

}  // namespace fewsense
