#pragma once

#include <span>
#include <vector>

#include "fewsense/data.hpp"

namespace fewsense {

/// The stage that checks each raw reading by itself. Every member has a value for each reading.
struct Limits {
  /// Beyond these, a reading that is all nines is a code for a missing one.
  std::vector<double> usual_low;
  std::vector<double> usual_high;
  /// Beyond these, it is impossible.
  std::vector<double> low;
  std::vector<double> high;
  /// One that stays the same for more rows than this, while others change, is stuck. Empty, or 0
  /// for a reading that often repeats.
  std::vector<Index> longest_run;

  /// From samples x readings, in order. NaN is ignored. `noise` is empty, or has the standard
  /// deviation that the instrument will add to each.
  static Limits fit(MatrixView<const double> readings, std::span<const double> noise = {});
  /// For very many readings, from their means and standard deviations over `n_rows` alone.
  static Limits of_moments(std::span<const double> means, std::span<const double> deviations,
                           Index n_rows);

  Index size() const { return std::ssize(low); }
  void check(Index n_readings) const;
  /// Whether none is dead, or outside its usual range.
  bool are_usual(std::span<const double> readings) const;
  bool is_impossible(Index reading, double value) const;
};

void visit_fields(Limits& limits, auto&& visit) {
  visit("usual_low", limits.usual_low);
  visit("usual_high", limits.usual_high);
  visit("low", limits.low);
  visit("high", limits.high);
  visit("longest_run", limits.longest_run);
}

}  // namespace fewsense
