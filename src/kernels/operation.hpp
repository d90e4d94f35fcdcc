#pragma once

// An operation is one formula over a grid, written once for both devices. Its pointers are to the
// backend's memory. It has `rows`, and either `cols` and `lanes<V>(row, col)`, which handles as
// many neighbouring cells as V has lanes, or `row(row)`.

#include <variant>

#include "kernels/operations/network.hpp"

namespace fewsense {

using Operation =
    std::variant<GatherRows, AddBias, BlockInactive, CrossEntropyGradient, AdamDescent>;

template <class Op>
concept HasLanes = requires(const Op& op) { op.template lanes<float>(0, 0); };

}  // namespace fewsense
