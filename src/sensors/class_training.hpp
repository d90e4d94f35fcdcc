#pragma once

// Fitting and choosing the decoder of a classifier.

#include <array>
#include <span>
#include <vector>

#include "sensors/decoders.hpp"
#include "sensors/study.hpp"

namespace fewsense::sensors {

struct ClassModel {
  enum class Kind : std::uint8_t { nearest_centroid, discriminant, logistic, network };

  Kind kind = Kind::discriminant;
  /// For a discriminant, what is added to each variance within classes, as a share of it; for a
  /// network, its weight decay.
  double shrinkage = 0;
};

/// Classes that overlap want the strong decay, and intricate boundaries the weak.
constexpr std::array<ClassModel, 2> networks{
    {{ClassModel::Kind::network, 0.05}, {ClassModel::Kind::network, 0.4}}};

/// How a model did on rows that took no part in it, nor in choosing its sensors.
struct ClassTrial {
  ClassModel model;
  /// The factor on its scores that calibrates it.
  double calibration = 1;
  /// The cross-entropy then, in nats: its mean, and in each held-out row.
  double loss = 0;
  std::vector<double> row_losses;
  /// The rows that were held out, which with known noise are each read several times.
  Index n_tested = 0;

  /// Whether it does better by more than luck is likely to.
  bool clearly_beats(const ClassTrial& simpler) const;
};

ClassTrial least_loss(std::span<const ClassTrial> trials);

/// `readings` has those of the design made for each tuning fold, or one for them all.
std::vector<ClassTrial> try_class_models(const Study& study, std::span<const Readings> readings,
                                         std::span<const ClassModel> models);

/// The best linear model, or with `or_network` a network if that is clearly better.
ClassTrial best_class_model(const Study& study, std::span<const Readings> readings,
                            bool or_network);

/// Trains on all the study's rows. If `balanced`, the classes are equally likely beforehand.
std::shared_ptr<const InputDecoder> train_class_decoder(const Study& study,
                                                        const Readings& readings,
                                                        const ClassTrial& trial, bool balanced);

/// Fisher's directions as rows of unit length, the most separating first, with the first class's
/// mean on the negative side of each.
Matrix fisher_directions(const Matrix& cells, std::span<const int> labels, Index n_classes);

}  // namespace fewsense::sensors
