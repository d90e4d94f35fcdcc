#pragma once

#include <cstdint>

#include "fewsense/context.hpp"
#include "fewsense/data.hpp"

namespace fewsense {

/// Why some rows must stay on one side of every split.
enum class Dependence : std::uint8_t {
  none,
  /// The caller gave groups, or said that the rows are a time series.
  groups,
  time,
  /// Some rows are copies of others.
  duplicates,
  /// Neighbouring rows are alike beyond their labels or targets, as from one subject or a drift.
  neighbours,
};

/// Sets the examples' `groups` where the caller gave none and the data show the need, so that every
/// split and interval respects them. Clears `infer_groups`, so that subsets are not searched again.
/// It reads 64 cells of each row, the rows that agree in those, and 3,000 more.
Dependence settle_dependence(Examples& examples, const Context& context);

}  // namespace fewsense
