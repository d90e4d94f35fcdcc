#include "learning/targets.hpp"

#include <algorithm>

namespace fewsense {

Targets Targets::of_classes(std::span<const int> labels, Index n_classes) {
  Targets targets{FloatMatrix(std::ssize(labels), n_classes), {labels.begin(), labels.end()}};
  for (Index i = 0; i < targets.n_rows(); ++i) targets.values(i, labels[i]) = 1;
  return targets;
}

Targets Targets::of_quantities(MatrixView<const double> quantities) {
  return {FloatMatrix(quantities), {}};
}

Targets Targets::in_rows(std::span<const Index> rows) const {
  Targets taken{FloatMatrix::unset(std::ssize(rows), n_outputs()), {}};
  for (Index i = 0; i < taken.n_rows(); ++i) {
    std::ranges::copy(values.row(rows[i]), taken.values.row(i).begin());
    if (are_classes()) taken.labels.push_back(labels[rows[i]]);
  }
  return taken;
}

}  // namespace fewsense
