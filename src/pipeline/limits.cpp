#include "pipeline/limits.hpp"

#include <algorithm>
#include <cmath>

#include "core/require.hpp"
#include "learning/tails.hpp"
#include "pipeline/settings.hpp"

namespace fewsense {
namespace {

Index longest_repeat(std::span<const double> values) {
  Index longest = 1;
  for (Index i = 1, run = 1; i < std::ssize(values); ++i) {
    run = values[i] == values[i - 1] ? run + 1 : 1;
    longest = std::max(longest, run);
  }
  return longest;
}

/// How far from the median the values on one side went, and how far they could go.
std::pair<double, double> reaches(std::span<const double> sorted, double sign) {
  const double median = sorted[sorted.size() / 2];
  std::vector<double> distances;
  for (const double value : sorted) {
    if (sign * (value - median) > 0) distances.push_back(sign * (value - median));
  }
  if (distances.empty()) return {0, 0};
  if (sign < 0) std::ranges::reverse(distances);
  return {distances.back(), tail_limit(distances, guard_settings.odds_against_a_good_reading)};
}

}  // namespace

Limits Limits::fit(MatrixView<const double> readings, std::span<const double> noise) {
  constexpr auto& settings = guard_settings;
  Limits limits;
  std::vector<double> values;
  for (Index j = 0; j < readings.cols; ++j) {
    values.clear();
    for (Index i = 0; i < readings.rows; ++i) {
      if (!std::isnan(readings(i, j))) values.push_back(readings(i, j));
    }
    if (values.empty()) values.push_back(0);
    const Index run = longest_repeat(values);
    std::ranges::sort(values);
    const Index n = std::ssize(values);
    const bool often_repeats = double(longest_repeat(values)) > settings.repeated_share * double(n);
    limits.longest_run.push_back(
        often_repeats ? 0 : std::max(settings.least_stuck_run, settings.stuck_run_factor * run));

    // A reading that was constant is ignored, whatever it is. One that stopped at a floor may
    // stray past it by as much as it usually varies.
    const double range = values.back() - values.front();
    const double spread = std::max(values[n - 1 - n / 6] - values[n / 6], range / 10);
    const double slack = range > 0 ? spread + 8 * (noise.empty() ? 0 : noise[j]) : INFINITY;
    const auto [below, lowest] = reaches(values, -1);
    const auto [above, highest] = reaches(values, 1);
    limits.usual_low.push_back(values[n / 2] - below - slack);
    limits.usual_high.push_back(values[n / 2] + above + slack);
    limits.low.push_back(values[n / 2] - lowest - slack);
    limits.high.push_back(values[n / 2] + highest + slack);
  }
  return limits;
}

// No row of n can lie more than √n standard deviations from their mean.
Limits Limits::of_moments(std::span<const double> means, std::span<const double> deviations,
                          Index n_rows) {
  constexpr double usual = 6;
  const double possible = std::max(2 * std::sqrt(double(n_rows)), 5 * usual);
  Limits limits;
  for (std::size_t j = 0; j < means.size(); ++j) {
    const double deviation = deviations[j] > 0 ? deviations[j] : INFINITY;
    limits.usual_low.push_back(means[j] - usual * deviation);
    limits.usual_high.push_back(means[j] + usual * deviation);
    limits.low.push_back(means[j] - possible * deviation);
    limits.high.push_back(means[j] + possible * deviation);
  }
  return limits;
}

void Limits::check(Index n_readings) const {
  require(size() == n_readings && high.size() == low.size() && usual_low.size() == low.size() &&
              usual_high.size() == low.size() &&
              (longest_run.empty() || longest_run.size() == low.size()),
          "the decoder's limits do not match its readings");
}

bool Limits::are_usual(std::span<const double> readings) const {
  // With no early exit, the loop is vectorised.
  double found = 0;
  for (Index j = 0; j < size(); ++j) {
    found = readings[j] >= usual_low[j] ? found : 1;
    found = readings[j] <= usual_high[j] ? found : 1;
  }
  return found == 0;
}

bool Limits::is_impossible(Index reading, double value) const {
  return value < low[reading] || value > high[reading] ||
         ((value < usual_low[reading] || value > usual_high[reading]) && is_all_nines(value));
}

}  // namespace fewsense
