#pragma once

#include "counts/class_decoder.hpp"
#include "counts/count_table.hpp"
#include "fewsense/counts.hpp"

namespace fewsense::counts {

struct Trained {
  /// None means every column.
  ByteMatrix masks;
  /// It is not yet calibrated.
  ClassScorer scorer;
};

/// Masks and their scorer, by the options' method. `totals` are by class.
Trained train_for_classes(const Examples& examples, Totals totals, const MaskOptions& options,
                          const Context& context);

}  // namespace fewsense::counts
