#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "fewsense/matrix.hpp"
#include "kernels/random.hpp"

namespace fewsense {

/// 0, 1, ..., size - 1.
inline std::vector<Index> index_range(Index size) {
  std::vector<Index> indices(size);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

/// The same, shuffled. std::shuffle would differ between standard libraries.
inline std::vector<Index> permutation(Index size, Random random) {
  std::vector<Index> order = index_range(size);
  for (Index i = size - 1; i > 0; --i) std::swap(order[i], order[random.below(i + 1)]);
  return order;
}

/// The positions of the `count` greatest values, greatest first; ties go to the earlier one.
template <class Values>
std::vector<Index> top_indices(const Values& values, Index count) {
  std::vector<Index> order = index_range(std::ssize(values));
  const auto last = order.begin() + std::min(count, std::ssize(order));
  std::partial_sort(order.begin(), last, order.end(), [&](Index a, Index b) {
    return values[a] > values[b] || (values[a] == values[b] && a < b);
  });
  order.erase(last, order.end());
  return order;
}

template <class Values>
Index argmax(const Values& values) {
  return std::ranges::max_element(values) - values.begin();
}

}  // namespace fewsense
