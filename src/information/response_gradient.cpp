#include "information/response_gradient.hpp"

#include <algorithm>
#include <cmath>

#include "core/parallel.hpp"

namespace fewsense {

ResponseGradient average_over_draws(Index n_factors, Index n_masks, Index n_samples,
                                    const Context& context,
                                    const std::function<void(Index, Index, DrawSums&)>& add) {
  constexpr Index block_draws = 256;
  constexpr Index most_tasks = 64;
  const Index task_draws = block_draws * block_count(n_samples, block_draws * most_tasks);
  const DrawSums zero{.d_response = Matrix(n_factors, n_masks),
                      .d_dark = std::vector<double>(n_masks)};
  std::vector<DrawSums> parts(block_count(n_samples, task_draws));
  parallel_blocks(context, n_samples, task_draws, [&](Index begin, Index end) {
    DrawSums sums = zero;
    for (Index first = begin; first < end; first += block_draws) {
      check_cancelled(context);
      add(first, std::min(end, first + block_draws), sums);
    }
    parts[begin / task_draws] = std::move(sums);
  });

  const auto n = double(n_samples);
  ResponseGradient mean{.d_response = zero.d_response, .d_dark = zero.d_dark};
  double mean_square = 0;
  for (const DrawSums& part : parts) {
    mean.value += part.value / n;
    mean_square += part.squared_value / n;
    for (Index i = 0; i < n_factors * n_masks; ++i) {
      mean.d_response.data()[i] += part.d_response.data()[i] / n;
    }
    for (Index i = 0; i < n_masks; ++i) mean.d_dark[i] += part.d_dark[i] / n;
  }
  const double variance = std::max(0.0, mean_square - mean.value * mean.value);
  mean.standard_error = std::sqrt(variance / std::max(1.0, n - 1));
  return mean;
}

}  // namespace fewsense
