#pragma once

#include <vector>

#include "learning/centred.hpp"

namespace fewsense {

struct Modes {
  /// Falling.
  std::vector<double> singular_values;
  /// modes x columns, with orthonormal rows. Each row's largest entry is positive.
  Matrix directions;
  /// rows x modes, if they came at no extra cost. `mode_scores` has them in any case.
  Matrix scores;
};

/// The truncated singular value decomposition: up to `count` modes, and fewer if the table has no
/// more that reach a millionth of the first. It is exact for a table whose smaller side is about a
/// thousand or less. Otherwise it is subspace iteration (Halko, Martinsson and Tropp 2011), two
/// passes a round, until the last mode's variance is within about 0.1% or `max_rounds` are done.
Modes leading_modes(const CentredData& data, Index count, const Context& context,
                    int max_rounds = 6);

/// Each row's amount of each mode: rows x modes.
Matrix mode_scores(const CentredData& data, const Modes& modes, const Context& context);

/// Replaces the means in the missing cells with a low-rank estimate from each row's other cells.
/// With `scatter`, it gets as much noise as the valid cells have about their own estimates, so that
/// filled cells seem no easier to predict than real ones.
void fill_missing_cells(CentredData& data, bool scatter, const Context& context);

}  // namespace fewsense
