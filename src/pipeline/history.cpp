#include "pipeline/history.hpp"

#include <algorithm>
#include <cmath>

#include "core/require.hpp"
#include "core/workspace.hpp"

namespace fewsense {

void History::check() const {
  const auto is_positive = [](double value) { return value > 0; };
  require(least_weights.size() == time_constants.size() &&
              std::ranges::all_of(time_constants, is_positive) &&
              std::ranges::all_of(least_weights, is_positive),
          "the decoder's history needs a positive time constant and weight for each average");
}

// Over a step of a time constants, the past keeps d = exp(-a) of its weight. The rest lies on the
// line between the two readings: with m = (1 - d) / a, m - d on the old one and 1 - m on the new.
void History::advance(double time, std::span<const double> values, std::span<double> state,
                      std::span<double> averages) const {
  const Index n = std::ssize(values);
  for (Index j = 0; j < n; ++j) {
    const auto latest = take(state, 2);
    const double elapsed = time - latest[0];
    const bool is_live = !std::isnan(values[j]);
    for (Index k = 0; k < n_averages(); ++k) {
      const auto own = take(state, 2);
      double& sum = own[0];
      double& weight = own[1];
      const double a = elapsed / time_constants[k];
      if (std::isnan(elapsed)) sum = weight = 0;
      if (is_live && a > 0) {
        const double fresh = -std::expm1(-a);
        sum *= 1 - fresh;
        weight *= 1 - fresh;
        if (elapsed <= longest_step) {
          sum += fresh * latest[1] + (1 - fresh / a) * (values[j] - latest[1]);
          weight += fresh;
        }
      }
      // A dead reading's average still serves for a quarter of its time constant.
      const bool is_known = weight >= least_weights[k] && (is_live || a <= 0.25);
      averages[k * n + j] = is_known ? sum / weight : NAN;
    }
    if (!is_live) continue;
    latest[0] = time;
    latest[1] = values[j];
  }
}

}  // namespace fewsense
