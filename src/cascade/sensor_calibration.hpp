// Lets held-out rows choose a cascade's policy, and calibrate its answers.
#pragma once

#include "cascade/sensor_training.hpp"
#include "learning/validation.hpp"

namespace fewsense::cascade {

/// A cascade in the making, and rows that take no part in it.
struct Fold {
  Design fixed;
  SensorModel model;
  Samples train;
  Samples test;
};

/// A regressor's, as a mean over its standardised targets.
double squared_error(const SensorModel& model, std::span<const double> values,
                     std::span<const double> truth);

/// The simplest that no other clearly beats, with which it fits each fold's policy.
PolicyChoice choose_policy(std::span<Fold> folds, Index n_classes, const Validation& validation,
                           const Context& context);

/// Gives every fold's model the calibrations, `familiar_ratio` and `fixed_share` that suit them
/// all.
void calibrate(std::span<Fold> folds, bool balanced, const Context& context);

}  // namespace fewsense::cascade
