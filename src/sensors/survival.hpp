#pragma once

#include <span>

#include "sensors/search.hpp"

namespace fewsense::sensors {

/// As `Search::with_exchanges`, but by the objective's value after the worst loss of `rules.n_lost`
/// devices.
Devices design_to_survive(const Search& search, ReversibleObjective& objective,
                          std::span<const Index> preferred);

}  // namespace fewsense::sensors
