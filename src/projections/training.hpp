#pragma once

#include <span>
#include <vector>

#include "pipeline/decoder_size.hpp"

namespace fewsense::projections {

/// One way to train. Each input is divided by its variance to the power `whitening`, the inputs are
/// scaled to a mean variance of 1, and noise of standard deviation `jitter` is added as a
/// regulariser.
struct TrainingPlan {
  bool moves_projections = false;
  double whitening = 0.25;
  double jitter = 0;
  /// For signals, false leaves the linear decoder alone.
  bool with_network = true;
};

/// What the decoder learns from. Exactly one of `labels` and `targets` is filled.
struct TrainingSet {
  /// rows x inputs, centred, and their covariance.
  MatrixView<const double> inputs;
  Matrix covariance;
  /// What the instrument adds to each input.
  double noise_variance = 0;
  std::span<const int> labels;
  Index n_classes = 0;
  /// rows x outputs, centred; their covariances, as inputs x outputs; and their summed variance.
  MatrixView<const double> targets;
  Matrix cross;
  double target_variance = 0;
  /// The bytes that the network may take.
  Index room = any_room;
};

/// features = inputs encoder, and outputs = network(features) + features linear.
struct Trained {
  Matrix encoder;
  /// It has no layers if the plan has no network, or it showed no promise.
  Network network;
  /// Empty for classes.
  Matrix linear;
};

/// The variance that a plan adds to each input, the instrument's included.
std::vector<double> training_noise(const TrainingSet& set, const TrainingPlan& plan);

/// Trains a decoder on the readings of `start` (projections x inputs), and with it the projections
/// if the plan moves them. White noise on orthonormal readings is the same as white noise on the
/// inputs, so the projections need no constraint: only their span matters.
Trained train(const TrainingSet& set, const Matrix& start, const TrainingPlan& plan, Index n_steps,
              const Context& context);

}  // namespace fewsense::projections
