#pragma once

// Chooses when a sensor cascade stops, from its runs on held-out rows.

#include <span>
#include <string>
#include <vector>

#include "cascade/sensor_decoder.hpp"

namespace fewsense::cascade {

/// One held-out row's run, had it gone on for as long as it could.
struct Trace {
  struct Point {
    Standing standing;
    double cost = 0;
    int label = 0;
    /// The credit that its label earns; see `credit`.
    double credit = 0;
  };
  /// After each step.
  std::vector<Point> points;
  int truth = 0;
  /// What the fixed design's label earns.
  double fixed_credit = 0;
  /// The weights of all rows have a mean of 1.
  double weight = 1;
  /// From 0. The rows of one part are scored by a rule that the other parts chose.
  Index part = 0;
  /// Rows of one subject may err together.
  std::optional<Index> subject;
};

/// An estimate of the chance that a label is right, given the probability that all the sensors give
/// it. Counting right answers alone would leave the choice of a rule to a handful of rows.
double credit(bool is_right, double probability);

struct Stopping {
  StopRule rule;
  /// How the choosing of a rule fares on rows that had no say in it.
  CascadeScore score;
  std::vector<std::string> warnings;
};

/// The cheapest rule that meets the options. Refuses an error rate that no rule reaches.
Stopping choose_stopping(std::span<const Trace> traces, const CascadeOptions& options,
                         const Context& context);

}  // namespace fewsense::cascade
