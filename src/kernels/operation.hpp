#pragma once

// An operation is one formula over a grid, written once for both devices. Its pointers are to the
// backend's memory. It has `rows`, and either `cols` and `lanes<V>(row, col)`, which handles as
// many neighbouring cells as V has lanes, or `row<V>(row)`. `row_work()`, if it has one, is a row's
// cost in simple cells.

#include <variant>

#include "kernels/operations/classes.hpp"
#include "kernels/operations/features.hpp"
#include "kernels/operations/masks.hpp"
#include "kernels/operations/network.hpp"
#include "kernels/operations/sampling.hpp"
#include "kernels/operations/sparse.hpp"
#include "kernels/operations/topics.hpp"

namespace fewsense {

using Operation = std::variant<
    PrepareClasses, SampleClassRates, ClassPosterior, ScaleLogs, FinishClassGradient,  // classes
    CountFeatures, CountFeaturesBack, ColumnMoments, Standardise, ColumnProducts,      // features
    StandardiseBack,                                                                   //
    MaskStep, TrackSaliency,                                                           // masks
    AddBias, BlockInactive, CrossEntropyGradient, AdamDescent,                         // network
    SampleGamma, SamplePoisson, ThinCounts,                                            // sampling
    SparseProduct, HeldOutRatios,                                                      // sparse
    CompareRates, TopicScales, CountRatios, CountRatiosBack, UpdateAmounts,            // topics
    UpdateAmountsBack, NormaliseBack>;

template <class Op>
concept HasLanes = requires(const Op& op) { op.template lanes<float>(0, 0); };

}  // namespace fewsense
