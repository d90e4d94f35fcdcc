#pragma once

#include <span>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// A rising map of each input, under which its training values are about standard normal. It is
/// straight between knots, and beyond the outermost grows as a logarithm.
struct NormalScores {
  /// inputs x knots: quantiles, which never fall, and what they become.
  Matrix knots;
  Matrix scores;

  /// From samples x inputs with none missing.
  static NormalScores fit(MatrixView<const double> inputs);

  Index n_inputs() const { return knots.rows(); }
  Index n_outputs() const { return knots.rows(); }
  Index workspace_size() const { return 0; }
  void check() const;
  double score(Index input, double value) const;
  /// NaN stays. The outputs may be the inputs.
  void apply(MatrixView<const double> inputs, MatrixView<double> outputs,
             std::span<double> = {}) const;
};

void visit_fields(NormalScores& map, auto&& visit) {
  visit("knots", map.knots);
  visit("scores", map.scores);
}

}  // namespace fewsense
