// What a table's regressor may have beyond ridge regression: spare readings, and a forest.
#pragma once

#include "sensors/ridge.hpp"
#include "sensors/spares.hpp"

namespace fewsense::sensors {

struct ValueChoice {
  ReadingsInUse in_use;
  RidgeTrial trial;

  /// Whether it is nonlinear, and gains much by that.
  bool is_nonlinear() const;
};

/// `readings` is as for `best_ridge`, which is all that a field gets: its every reading tells, and
/// it is smooth. If they `are_in_order`, the most useful come first.
ValueChoice best_value_model(const Problem& problem, std::span<const Readings> readings,
                             const Matrix& quantities, bool are_in_order);

Forest fit_value_forest(const Problem& problem, const Readings& readings,
                        std::span<const Index> rows, const Matrix& quantities, Index n_trees);

/// The errors in a fold's held-out rows of the trial's model, with its share of a small forest.
Matrix fold_errors(const Problem& problem, const Readings& readings, const Split& fold,
                   const Matrix& quantities, const RidgeTrial& trial);

}  // namespace fewsense::sensors
