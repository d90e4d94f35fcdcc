// How far a column's values can be expected to go, and numbers that stand for none.
#pragma once

#include <span>

namespace fewsense {

/// The distance from a column's median that a sample as large as this one would pass about once in
/// `odds` times. `distances` are those on one side, positive and rising.
double tail_limit(std::span<const double> distances, double odds);

/// Whether it is written as people mark a missing value: -99, 999.9, -9999 and the like.
bool is_all_nines(double value);

}  // namespace fewsense
