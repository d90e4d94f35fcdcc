#pragma once

#include "fewsense/matrix.hpp"

namespace fewsense {

/// What every learned decoder takes for a bad reading, or for an unfamiliar sample.
struct GuardSettings {
  /// Against a good reading passing its limits in as many samples as made the design.
  double odds_against_a_good_reading = 100;
  /// A reading that has one value in more than this share of the rows is never called stuck.
  double repeated_share = 0.1;
  /// Coarse steps make short runs by chance, so a stuck one is this long, and this many times the
  /// longest that was seen.
  Index least_stuck_run = 9;
  Index stuck_run_factor = 3;

  /// Only a reading with this much of its variance explained by the others can contradict them.
  double least_redundancy = 0.5;
  /// It must then be off by this many standard deviations, and by this many times as much as it
  /// ever was in training: real errors have long tails.
  double least_contradiction = 7;
  double contradiction_factor = 2;
  /// And by this share of its own spread, for exact relations do not hold exactly in new rows.
  double least_material_share = 0.2;

  /// A familiar sample's squared distance is within this factor of the quantile of the training
  /// rows', which lie closer to a model that was fitted to them.
  double familiar_factor = 1.5;
  double familiar_quantile = 0.998;
  /// A series may go on to drift twice as far as it did in its last fifth.
  double further_drift = 4;
  /// The most weight that the model's probabilities keep for an unfamiliar sample.
  double most_trust_in_unfamiliar = 0.9;
};

constexpr GuardSettings guard_settings;

}  // namespace fewsense
