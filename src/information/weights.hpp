#pragma once

#include <cmath>
#include <vector>

#include "core/require.hpp"
#include "fewsense/matrix.hpp"

namespace fewsense {

/// A source's weights, checked and scaled to sum to 1. If there are none, they are equal.
inline std::vector<double> prior_weights(std::vector<double> weights, Index count) {
  if (weights.empty()) weights.assign(count, 1);
  require(std::ssize(weights) == count, "there are ", weights.size(), " weights, but ", count,
          " are needed");
  double total = 0;
  for (const double weight : weights) {
    require(weight >= 0 && std::isfinite(weight), "weights holds ", weight,
            ", but must be finite and not negative");
    total += weight;
  }
  require(total > 0, "the weights are all zero");
  for (double& weight : weights) weight /= total;
  return weights;
}

}  // namespace fewsense
