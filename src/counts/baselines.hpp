#pragma once

#include "counts/pools.hpp"

namespace fewsense::counts {

/// The paper's `random`, `orthogonal`, `nmf` or `lda` masks. `factors` are the class signatures or
/// the topics, as factors x columns, and `density` is the chance that a random cell is on.
ByteMatrix baseline_masks(CountMethod method, const Pools& pools, const Data& rows,
                          const Matrix& factors, double density, const Context& context);

}  // namespace fewsense::counts
