#pragma once

#include <span>
#include <vector>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// What a model should give for each training row, whether a class or some quantities.
struct Targets {
  /// rows x outputs. A class is 1 in its own output and 0 in the others.
  FloatMatrix values;
  /// Empty for quantities.
  std::vector<int> labels;

  static Targets of_classes(std::span<const int> labels, Index n_classes);
  static Targets of_quantities(MatrixView<const double> quantities);

  bool are_classes() const { return !labels.empty(); }
  Index n_rows() const { return values.rows(); }
  Index n_outputs() const { return values.cols(); }
  Targets in_rows(std::span<const Index> rows) const;
};

}  // namespace fewsense
