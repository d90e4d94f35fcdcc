// Chooses when a sensor cascade stops, from its runs on held-out rows.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cascade/sensor_decoder.hpp"

namespace fewsense::cascade {

/// One held-out row's run, had it gone on for as long as it could.
struct Trajectory {
  struct Point {
    Status status;
    double cost = 0;
    /// 1 if the label is wrong. For a regressor, the standardised squared error.
    double loss = 0;
    /// How much likelier its answer is to be right than the fixed design's, or the like.
    double lead = 0;
    /// For a regressor, the squared error over the variance.
    double surprise = 0;
  };
  /// After each step.
  std::vector<Point> points;
  /// Rows that share it may err together.
  Index cluster = 0;
};

struct Stopping {
  StoppingRule rule;
  /// How the choosing of a rule fares on rows that had no say in it. Its error is the mean loss.
  CascadeScore score;
  std::vector<std::string> warnings;
  /// The factor that a regressor's early deviations need, for the rule to hold.
  double widening = 1;
};

/// The cheapest rule that meets the options. Refuses an error rate that the rows do not confirm.
Stopping choose_stopping(std::span<const Trajectory> runs, const CascadeOptions& options,
                         const Context& context);

}  // namespace fewsense::cascade
