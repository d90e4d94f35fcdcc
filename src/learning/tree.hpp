// One tree of random splits, of which forests and boosted trees are made.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/random.hpp"
#include "learning/targets.hpp"

namespace fewsense {

/// The columns of `Forest::splits`.
enum SplitField : std::uint8_t { split_input, split_threshold, split_below, split_above };
using TreeSplit = std::array<float, 4>;

/// Its nodes are numbered as a forest's are, and each leaf is a stretch of `rows`.
struct Tree {
  std::vector<Index> rows;
  std::vector<TreeSplit> splits;
  std::vector<std::span<const Index>> leaves;
};

/// Splits each node of more than `leaf_rows` of the `rows`, by the best of `tries` random splits
/// for each root of the number of inputs. `columns` is inputs x all the rows.
Tree grow_tree(const FloatMatrix& columns, const Targets& targets, std::vector<Index> rows,
               Index leaf_rows, double tries, Stream stream);

}  // namespace fewsense
