#include "information/gamma_amount.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "kernels/special.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense {
namespace {

// The trapezoid rule in t, where log s = mode + width sinh t. The stretch reaches the long tail
// that a small shape has towards s = 0; the other tail falls as exp(-s).
constexpr int n_nodes = 24;
constexpr double node_step = 0.3;
constexpr double first_node = -4.3;
using Nodes = std::array<double, n_nodes>;

struct SinhRule {
  SinhRule() {
    for (int k = 0; k < n_nodes; ++k) {
      offsets[k] = std::sinh(first_node + k * node_step);
      log_weights[k] = std::log(node_step * std::cosh(first_node + k * node_step));
    }
  }
  Nodes offsets{};
  Nodes log_weights{};
};

}  // namespace

GammaAmount::GammaAmount(double shape, double rate)
    : shape_(shape), rate_(rate), log_normaliser_(shape * std::log(rate) - log_gamma(shape)) {}

AmountPosterior GammaAmount::posterior(std::span<const double> counts,
                                       std::span<const double> response,
                                       std::span<const double> dark) const {
  static const SinhRule rule;
  const double decay = rate_ + std::reduce(response.begin(), response.end());
  // The log density's slope in log s is concave in s, so Newton's method falls straight to the
  // mode from the one that there would be with no dark counts.
  double mode = (shape_ + std::reduce(counts.begin(), counts.end())) / decay;
  double curvature = 0;
  for (int step = 0; step < 50; ++step) {
    double slope = shape_ - decay * mode;
    curvature = decay * mode;
    for (std::size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] == 0) continue;
      const double signal_share = mode * response[i] / (mode * response[i] + dark[i]);
      slope += counts[i] * signal_share;
      curvature -= counts[i] * signal_share * (1 - signal_share);
    }
    if (slope * slope < 0.01 * curvature) break;
    mode *= 1 + slope / curvature;
  }

  const double log_mode = std::log(mode);
  const double width = 1 / std::sqrt(curvature);
  Nodes amounts;
  Nodes scores;
  for (int k = 0; k < n_nodes; ++k) {
    const double log_amount = log_mode + width * rule.offsets[k];
    scores[k] = shape_ * log_amount + rule.log_weights[k];
    amounts[k] = std::clamp(log_amount, -500.0, 300.0);
  }
  exp_in_place(amounts);
  for (int k = 0; k < n_nodes; ++k) scores[k] -= decay * amounts[k];
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] == 0) continue;
    Nodes log_rates;
    for (int k = 0; k < n_nodes; ++k) log_rates[k] = amounts[k] * response[i] + dark[i];
    log_in_place(log_rates);
    for (int k = 0; k < n_nodes; ++k) scores[k] += counts[i] * log_rates[k];
  }
  const double log_integral = softmax(scores) + std::log(width);
  return {log_normaliser_ + log_integral - std::reduce(dark.begin(), dark.end()),
          std::inner_product(scores.begin(), scores.end(), amounts.begin(), 0.0)};
}

}  // namespace fewsense
