// A decoder that weighs many readings on few rows fits their noise. So its model may use only the
// most useful, while the spare ones still help to stand in for any that are dead.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "sensors/problem.hpp"

namespace fewsense::sensors {

/// Which of its readings a model uses.
struct ReadingsInUse {
  /// All of them if empty.
  std::optional<Index> count;
  /// Whether they are the first, or else those that a line finds most useful.
  bool come_first = false;

  /// The readings, with those in use chosen by these rows.
  Readings of(const Problem& problem, Readings readings, std::span<const Index> rows) const;
  /// By all the rows.
  Readings of(const Problem& problem, Readings readings) const;
  /// Each by its tuning fold's training rows. There may be one for all the folds.
  std::vector<Readings> in_folds(const Problem& problem, std::span<const Readings> readings) const;
};

/// The stages that take the readings in use from them all: one, or none if all are in use.
std::vector<Map> stages_in_use(const Readings& readings);

using LossOfReadings = std::function<HeldOutLoss(std::span<const Readings>)>;

/// Tries fewer and fewer, until they do clearly worse than more did. All stay in use unless fewer
/// clearly beat the `loss` that all have.
ReadingsInUse without_spares(const Problem& problem, std::span<const Readings> readings,
                             bool come_first, const HeldOutLoss& loss,
                             const LossOfReadings& loss_of);

}  // namespace fewsense::sensors
