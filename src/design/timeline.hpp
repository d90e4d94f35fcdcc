#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "fewsense/data.hpp"

namespace fewsense {

constexpr double seconds_in_a_day = 86'400;
constexpr double seconds_in_a_year = 365.2425 * seconds_in_a_day;

/// The order in which rows were taken. Times that mostly rise keep their order, and a step back
/// begins a new run; others are sorted. Groups of more than a few rows are runs too.
struct Timeline {
  /// Refuses an infinite time. `groups` may be empty.
  Timeline(const Times& given, std::span<const Index> groups);

  Index size() const { return std::ssize(rows); }
  /// For each position, the one in its run that is `horizon` later, to within half a step; or -1.
  std::vector<Index> later(double horizon) const;

  /// By position. A row whose time is NaN has none.
  std::vector<Index> rows;
  std::vector<double> times;
  std::vector<std::uint8_t> starts_run;
  /// The median time from one row to the next; 0 if time never passes.
  double step = 0;
  /// The longest that recurs, as a night without readings does.
  double longest_usual_step = 0;
};

/// A horizon on the scale of the times. It is a number, which counts steps if the times are dates,
/// or for dates a number and a unit: s, min, h, d, w, month or y. Empty text is 0.
double horizon_in_times(std::string_view horizon, bool of_dates, double step);

}  // namespace fewsense
