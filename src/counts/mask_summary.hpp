#pragma once

#include "counts/count_table.hpp"
#include "fewsense/counts.hpp"

namespace fewsense::counts {

/// Sets a design's measurements, where no masks means all columns, and says what each one reads in
/// the examples. Returns the readings of `sample`, which are some of those.
Matrix set_masks(Design& design, ByteMatrix masks, const MaskOptions& options, const Totals& totals,
                 const Data& sample, const Context& context);

}  // namespace fewsense::counts
