#pragma once

#include <span>
#include <vector>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// Exponential averages of each reading's past, in continuous time, so that steps may be uneven.
struct History {
  std::vector<double> time_constants;
  /// By time constant: an average is dead until this share of its weight rests on readings.
  std::vector<double> least_weights;
  /// A reading is taken to move in a straight line across a gap of up to this. Nothing is known
  /// across a longer one.
  double longest_step = 0;

  Index n_averages() const { return std::ssize(time_constants); }
  /// For each reading: the time and value of its latest live one, and then each average's weighted
  /// sum and weight. All NaN is a cold start.
  Index state_size() const { return 2 + 2 * n_averages(); }
  void check() const;

  /// Takes one sample, which is not before the last. `averages` is time constants x readings, and
  /// NaN where too little is known.
  void advance(double time, std::span<const double> values, std::span<double> state,
               std::span<double> averages) const;
};

void visit_fields(History& history, auto&& visit) {
  visit("time_constants", history.time_constants);
  visit("least_weights", history.least_weights);
  visit("longest_step", history.longest_step);
}

}  // namespace fewsense
