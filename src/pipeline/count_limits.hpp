#pragma once

#include <span>
#include <vector>

#include "fewsense/data.hpp"

namespace fewsense {

/// Finds counts that cannot be believed at any depth: negative ones, and those that are absurd
/// beside the sample's others.
struct CountLimits {
  /// By reading, about the greatest that the examples gave. If empty, none is absurd.
  std::vector<double> usual;

  /// From samples x readings, to each of which the instrument adds a mean count.
  static CountLimits fit(const Data& readings, double added = 0);

  void check(Index n_readings) const;
  /// Sets them to NaN. Returns whether any reading is left.
  bool screen(std::span<double> readings) const;
  /// Whether none is dead, and `screen` would change none.
  bool are_usual(std::span<const double> readings) const;
  /// Those of rows [begin, end) whose readings are not.
  std::vector<Index> doubtful_rows(const Data& readings, Index begin, Index end) const;
};

void visit_fields(CountLimits& limits, auto&& visit) { visit("usual", limits.usual); }

}  // namespace fewsense
