#include "learning/even_ranks.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/eigen.hpp"

namespace fewsense {

NormalScores even_ranks(MatrixView<const double> inputs) {
  constexpr Index n_knots = 25;
  // More rows would hardly move the knots.
  constexpr Index most_rows = 2000;
  // In standard deviations.
  constexpr double clip = 2;
  const Index n = std::min(inputs.rows, most_rows);
  NormalScores map{Matrix(inputs.cols, n_knots), Matrix(inputs.cols, n_knots)};
  std::vector<double> sorted(n);
  std::vector<double> ranks(n);
  for (Index j = 0; j < inputs.cols; ++j) {
    for (Index i = 0; i < n; ++i) sorted[i] = inputs(i * inputs.rows / n, j);
    std::ranges::sort(sorted);
    double variance = 0;
    for (Index first = 0, end = 0; first < n; first = end) {
      while (end < n && sorted[end] == sorted[first]) ++end;
      const double rank = double(first + end - n) / double(2 * n);
      std::fill(ranks.begin() + first, ranks.begin() + end, rank);
      variance += rank * rank * double(end - first) / double(n);
    }
    const double mean = as_vector(sorted).mean();
    const double deviation = std::sqrt((as_vector(sorted).array() - mean).square().mean());
    // Each knot is the value whose rank is nearest, so the neighbours of a common value are knots.
    for (Index k = 0; k < n_knots; ++k) {
      const double wanted = double(k) / (n_knots - 1) - 0.5;
      Index i = std::min(n - 1, std::ranges::lower_bound(ranks, wanted) - ranks.begin());
      if (i > 0 && wanted - ranks[i - 1] < ranks[i] - wanted) --i;
      map.knots(j, k) = sorted[i];
      if (variance == 0 || deviation == 0) continue;
      const double standard = std::clamp((sorted[i] - mean) / deviation, -clip, clip);
      map.scores(j, k) = (ranks[i] / std::sqrt(variance) + standard) / 2;
    }
  }
  return map;
}

}  // namespace fewsense
