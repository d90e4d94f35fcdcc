#include "learning/tails.hpp"

#include <algorithm>
#include <cmath>

namespace fewsense {

// In a Pareto tail the logs of the k greatest values, over the next one, are exponential. If they
// sum to S, then the greatest of a new sample passes r times the present greatest with a chance of
// about (1 + log(r) / S)^-k, which allows for how little a few values say of the tail.
double tail_limit(std::span<const double> distances, double odds) {
  // However sharply the values end, an instrument may go some way beyond them.
  constexpr double least_ratio = 5;
  const std::size_t k = std::clamp<std::size_t>(distances.size() / 3, 1, 20);
  if (distances.size() <= k) return INFINITY;
  // Counts tie, but each stands for a range as wide as their step.
  const double threshold = distances[distances.size() - k - 1] - distances.front() / 2;
  double sum = 0;
  for (const double distance : distances.last(k)) {
    sum += std::log(distance / threshold);
  }
  const double log_ratio = std::max(sum, 1.0) * (std::pow(odds, 1 / double(k)) - 1);
  return distances.back() * std::max(least_ratio, std::exp(log_ratio));
}

bool is_all_nines(double value) {
  const double size = std::abs(value);
  if (!(size >= 99 && size < 1e7)) return false;
  const double power = std::pow(10, std::ceil(std::log10(size)));
  // The tolerance forgives single precision.
  return std::ranges::any_of(std::initializer_list<double>{1, 0.1, 0.01, 0.001}, [&](double last) {
    return std::abs(power - last - size) < 1e-7 * size;
  });
}

}  // namespace fewsense
