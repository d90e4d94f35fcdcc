// The models that a classifier's decoder can be made of.
#pragma once

#include <span>
#include <string_view>

#include "sensors/problem.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {

/// What a model sees of the readings. Lines suit normal scores, and the other models ranks.
enum class Transform : std::uint8_t { none, normal_scores, ranks };

Readings transformed(const Readings& readings, Transform transform);

struct ClassModel {
  /// In rising order of complexity.
  enum class Kind : std::uint8_t {
    nearest_centroid,
    discriminant,
    logistic,
    network,
    kernel_machine,
    boosted_trees,
    forest
  };

  Kind kind = Kind::discriminant;
  /// For a discriminant, what is added to each variance within classes, as a share of it.
  double shrinkage = 0;
  Transform transform = Transform::none;
  KernelSettings kernel;
  Index n_trees = 0;
  /// One that only judges a design is never kept, so it need not fit the problem's room.
  bool is_pilot = false;
  NetworkSettings network;

  std::string_view name() const;
  /// Whether its scores follow the posterior. Otherwise they are log-likelihoods, without the
  /// classes' shares.
  bool includes_priors() const { return kind >= Kind::kernel_machine; }
};

/// What fits the problem's room, after the readings are transformed so.
ClassSizes sizes_in_room(const Problem& problem, const Readings& readings, Transform transform);

/// The readings must be transformed as the model says.
Map fit_class_model(const Problem& problem, const Readings& readings, std::span<const Index> rows,
                    const ClassModel& model);

/// Multiplies the outputs of what `fit_class_model` gave.
void scale_scores(Map& fitted, double factor);

}  // namespace fewsense::sensors
