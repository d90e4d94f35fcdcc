#include "evaluation/weights.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/require.hpp"

namespace fewsense {

std::vector<Index> repeated_by_weight(std::span<const double> weights, double mean_copies) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  require(total > 0, "the sample weights are all zero, but some must be positive");
  const auto n_weighted = double(std::ssize(weights) - std::ranges::count(weights, 0.0));
  const double most = std::ranges::max(weights);
  double scale = mean_copies * n_weighted / total;
  if (scale >= 0.5 &&
      std::ranges::all_of(weights, [](double weight) { return weight == std::floor(weight); })) {
    scale = 1;
  }
  if (double(std::ranges::count(weights, most)) == n_weighted) scale = 1 / most;
  std::vector<Index> rows;
  double owed = 0.5;
  for (Index row = 0; row < std::ssize(weights); ++row) {
    const double copies = std::floor(owed += scale * weights[row]);
    rows.insert(rows.end(), std::size_t(copies), row);
    owed -= copies;
  }
  return rows;
}

}  // namespace fewsense
