// Makes cascades without some of the rows, and runs them on those rows.
#pragma once

#include <functional>
#include <utility>

#include "cascade/sensor_calibration.hpp"
#include "cascade/sensor_stopping.hpp"
#include "fewsense/sensors.hpp"

namespace fewsense::cascade {

/// The rows that a cascade learns from, and how they are held out.
class Rows {
 public:
  Rows(const Examples& given, const SensorOptions& options, bool balanced, const Context& context);

  Index n_classes() const { return std::ssize(class_sizes_); }
  /// They have a mean of 1.
  double weight_of(int label) const;
  Samples read(const Design& fixed, std::span<const Index> rows) const;
  /// A cascade of the fixed design that has its rows and its bundles, and nothing learned.
  Fold begin_fold(Design fixed, const Split& split, const CascadeOptions& options) const;

  Examples examples;
  Validation validation;
  bool balanced;

 private:
  std::vector<double> noise_of(const Design& fixed) const;

  std::vector<int> labels_;
  std::vector<double> class_sizes_;
  std::vector<double> noise_;
  const Context& context_;
};

/// Each held-out row's loss, given the answers for each fold's rows.
std::vector<double> losses_of(std::span<const Fold> folds,
                              const std::function<Matrix(Index fold)>& answers_of);

/// The cascades of the folds' fixed designs, and their runs on the held-out rows.
struct CrossValidation {
  CrossValidation(std::vector<Fold> begun, const Rows& rows, const Context& context);

  /// How much more accurate the cascade is than a design with these losses, if it reads all that it
  /// can, and the standard error of that.
  std::pair<double, double> lead_over(std::span<const double> losses) const;

  std::vector<Fold> folds;
  PolicyChoice choice;
  /// By held-out row. A weight turns a loss into one of accuracy.
  std::vector<Trajectory> runs;
  std::vector<double> fixed_losses;
  std::vector<double> weights;

 private:
  void add_runs(const Fold& fold, const Context& context);
};

}  // namespace fewsense::cascade
