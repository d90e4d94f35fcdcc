#pragma once

// Fitting and choosing the decoder of a classifier.

#include <span>
#include <vector>

#include "sensors/problem.hpp"

namespace fewsense::sensors {

struct ClassModel {
  /// In rising order of complexity.
  enum class Kind : std::uint8_t { nearest_centroid, discriminant, logistic, network };

  Kind kind = Kind::discriminant;
  /// For a discriminant, what is added to each variance within classes, as a share of it; for a
  /// network, its weight decay.
  double shrinkage = 0;
  /// Whether it sees the readings' normal scores.
  bool ranked = false;
};

/// How a model did on rows that took no part in it, nor in choosing its sensors.
struct ClassTrial {
  ClassModel model;
  /// The factor on its scores that calibrates it, and its cross-entropy then.
  double calibration = 1;
  HeldOutLoss loss;
};

/// `readings` has those of the design made for each tuning fold, or one for them all.
std::vector<ClassTrial> try_class_models(const Problem& problem, std::span<const Readings> readings,
                                         std::span<const ClassModel> models);

/// The best linear model, on the readings or their normal scores.
ClassTrial best_linear_model(const Problem& problem, std::span<const Readings> readings);

ClassTrial best_network(const Problem& problem, std::span<const Readings> readings, bool ranked);

/// The best linear model, or with `or_network` a network if that is clearly better.
ClassTrial best_class_model(const Problem& problem, std::span<const Readings> readings,
                            bool or_network);

/// Trains on all the rows of readings that are transformed as the trial's were, and says in the
/// summary what won. If `balanced`, the classes are equally likely beforehand.
Stages train_class_decoder(const Problem& problem, const Readings& readings,
                           const ClassTrial& trial, bool balanced, Summary& summary);

}  // namespace fewsense::sensors
