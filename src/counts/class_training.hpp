#pragma once

#include "counts/class_network.hpp"
#include "counts/count_table.hpp"
#include "counts/poisson_classes.hpp"
#include "counts/pools.hpp"
#include "fewsense/counts.hpp"

namespace fewsense::counts {

/// Masks, and one of two ways to score the classes from their readings, not yet calibrated.
struct ScoredMasks {
  /// None means every column.
  ByteMatrix masks;
  std::optional<PoissonClasses> poisson;
  ClassNetwork network;
  /// Those of the columns that it allows for.
  std::vector<double> spreads;
};

/// Masks and their scorer, by the options' method. `totals` are by class. `pools` is empty if no
/// masks are to be designed.
ScoredMasks train_for_classes(const Examples& examples, const Totals& totals,
                              const MaskOptions& options, const std::optional<Pools>& pools,
                              Index room, const Context& context);

}  // namespace fewsense::counts
