#pragma once

#include <algorithm>
#include <vector>

#include "core/examples.hpp"
#include "core/order.hpp"

namespace fewsense {

/// About `limit` of the examples at random, in their order. Rare classes keep their rows.
inline Examples sample_examples(const Examples& examples, Index limit, std::uint64_t seed) {
  if (examples.rows.rows() <= limit) return examples;
  constexpr Index enough_for_a_class = 50;
  std::vector<Index> rows;
  std::vector<Index> taken(class_names(examples).size());
  for (const Index row : permutation(examples.rows.rows(), Random(Stream(seed, "sample")))) {
    const bool rare =
        !examples.labels.empty() && taken[examples.labels[row]]++ < enough_for_a_class;
    if (rare || std::ssize(rows) < limit) rows.push_back(row);
  }
  std::ranges::sort(rows);
  return select_rows(examples, rows);
}

}  // namespace fewsense
