// A model of each class that knows its kinds: the ways to write a 7, or the sorts of spam.
#pragma once

#include <span>
#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/matrix.hpp"

namespace fewsense::cascade {

/// Each reading is cut into a few levels, and each class is a mixture of latent classes, within
/// which the sensors' levels are independent.
struct LatentClasses {
  /// sensors x (levels - 1). A reading's level is the number of its cuts that lie below it.
  Matrix cuts;
  /// By latent class: its class, which never falls, and its share of the rows.
  std::vector<Index> labels;
  std::vector<double> priors;
  /// latent classes x (levels · sensors): each level's probability, in 255ths and at least one.
  ByteMatrix levels;

  /// From rows x sensors, by expectation-maximisation. NaN is left out.
  static LatentClasses fit(const Matrix& readings, std::span<const int> labels, Index n_classes,
                           const Context& context);
  /// Whether that would give each class more than one, within the limit on size.
  static bool is_worth_fitting(const Matrix& readings, Index n_classes);

  /// The column of `levels` for a reading.
  Index column_of(Index sensor, double reading) const;
  /// Refuses a model, as read from a file, whose parts do not fit together.
  void check(Index n_sensors, Index n_classes) const;
};

void visit_fields(LatentClasses& model, auto&& visit) {
  visit("cuts", model.cuts);
  visit("labels", model.labels);
  visit("priors", model.priors);
  visit("levels", model.levels);
}

/// What one sample's readings say of its latent class. It is a view of the caller's memory, and
/// allocates nothing.
class LatentPosterior {
 public:
  static Index size(const LatentClasses& model, Index n_classes);
  LatentPosterior(const LatentClasses& model, Index n_classes, std::span<double> memory);

  void start();
  void observe(Index sensor, double reading);
  /// By class.
  std::span<const double> probabilities() const { return probabilities_; }
  /// By sensor, the mutual information in nats between its level and the class, if the classes
  /// have these probabilities. It holds until the next call.
  std::span<double> information(std::span<const double> probabilities);

 private:
  void normalise();

  const LatentClasses& model_;
  std::span<double> probabilities_;
  std::span<double> weights_;
  MatrixView<double> likely_;
  MatrixView<double> terms_;
};

}  // namespace fewsense::cascade
