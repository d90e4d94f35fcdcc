#pragma once

#include <optional>

#include "sensors/class_training.hpp"

namespace fewsense::sensors {

struct SspocResult {
  Devices devices;
  /// The paper's s: columns x directions.
  Matrix weights;
  /// The refitted nearest-centroid classifier.
  ClassTrial trial;
};

/// Sparse sensor placement optimisation for classification. Without a count or a budget, the
/// sensors are the rows of s that pass the paper's threshold. Where s has too few rows that keep
/// the limits, the rest are those that best separate the classes given the others. A large problem
/// leaves the problem with one tuning fold.
SspocResult run_sspoc(Problem& problem, std::optional<Index> n_modes, double coupling);

}  // namespace fewsense::sensors
