#pragma once

// Choosing the decoder of a classifier on held-out rows. `readings` always has those of the design
// made for each tuning fold, or one for them all.

#include <span>
#include <vector>

#include "sensors/class_models.hpp"
#include "sensors/spares.hpp"

namespace fewsense::sensors {

/// How a model, or a blend of several, did on rows that took no part in it, nor in choosing its
/// sensors. Its log-likelihoods are the sum of each member's scores times its factor, less
/// `prior_weight` times the log priors.
struct ClassTrial {
  struct Member {
    ClassModel model;
    double factor = 1;
  };

  std::vector<Member> members;
  double prior_weight = 0;
  /// Those log-likelihoods in the held-out rows, fold after fold.
  Matrix scores;
  /// The factor on them that calibrates them, and their cross-entropy then.
  double calibration = 1;
  HeldOutLoss loss;
  /// The rows whose label got less than an even chance.
  Index n_mistakes = 0;
  /// The mean square of the chance not given to the label. It follows the share of mistakes more
  /// closely than the cross-entropy, which a few confident ones can decide.
  double shortfall = 0;

  Transform transform() const { return members.front().model.transform; }
};

std::vector<ClassTrial> try_class_models(const Problem& problem, std::span<const Readings> readings,
                                         std::span<const ClassModel> models);

/// What quick, small models say of a design.
struct ClassPilot {
  ReadingsInUse in_use;
  Transform transform = Transform::none;
  /// Whether nonlinear models clearly added to a linear one.
  bool is_curved = false;
  HeldOutLoss loss;
};

/// If the readings `are_in_order`, the most useful come first.
ClassPilot class_pilot(const Problem& problem, std::span<const Readings> readings,
                       bool are_in_order, bool or_nonlinear);

/// The best linear model, or with `or_nonlinear` whatever is clearly better.
ClassTrial best_class_model(const Problem& problem, std::span<const Readings> readings,
                            const ClassPilot& pilot, bool or_nonlinear);

/// Trains on all the rows of readings that are transformed as the trial's were, and says in the
/// summary what won. If `balanced`, the classes are equally likely beforehand.
Stages train_class_decoder(const Problem& problem, const Readings& readings,
                           const ClassTrial& trial, bool balanced, Summary& summary);

}  // namespace fewsense::sensors
