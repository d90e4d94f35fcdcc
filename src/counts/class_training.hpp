#pragma once

#include "counts/count_table.hpp"
#include "counts/poisson_classes.hpp"
#include "fewsense/counts.hpp"

namespace fewsense::counts {

/// Masks, and one of two ways to score the classes from their readings, not yet calibrated.
struct ScoredMasks {
  /// None means every column.
  ByteMatrix masks;
  std::optional<PoissonClasses> poisson;
  /// On `count_features`. Its scores lack the log priors.
  Network network;
};

/// Masks and their scorer, by the options' method. `totals` are by class.
ScoredMasks train_for_classes(const Examples& examples, Totals totals, const MaskOptions& options,
                              const Context& context);

}  // namespace fewsense::counts
