#include "pipeline/calendar.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/workspace.hpp"
#include "design/timeline.hpp"

namespace fewsense {
namespace {

struct Cycle {
  double period;
  /// How far through it 1970 began, which was on a Thursday.
  double offset;
  /// Its flags in `Calendar::trusted`.
  Index first_part;
  Index n_parts;

  double phase(double time) const {
    const double turns = (time + offset) / period;
    return turns - std::floor(turns);
  }
  Index part(double time) const { return Index(phase(time) * double(n_parts) + 1e-6) % n_parts; }
};

constexpr Cycle day_cycle{seconds_in_a_day, 0, 0, 24};
constexpr Cycle week_cycle{7 * seconds_in_a_day, 3 * seconds_in_a_day, 24, 7};
constexpr Cycle year_cycle{seconds_in_a_year, 0, 31, 12};
constexpr Index n_cycle_parts = 43;

/// cos x, sin x, cos 2x, sin 2x and so on.
void set_harmonics(double phase, std::span<double> terms) {
  if (terms.empty()) return;
  terms[0] = std::cos(2 * std::numbers::pi * phase);
  terms[1] = std::sin(2 * std::numbers::pi * phase);
  for (std::size_t k = 2; k < terms.size(); k += 2) {
    terms[k] = terms[k - 2] * terms[0] - terms[k - 1] * terms[1];
    terms[k + 1] = terms[k - 1] * terms[0] + terms[k - 2] * terms[1];
  }
}

}  // namespace

bool Calendar::is_valid() const {
  const auto within = [](Index count, Index most) { return 0 <= count && count <= most; };
  return within(day_terms, 10'000) && day_terms % 2 == 1 && within(year_terms, 10'000) &&
         year_terms % 2 == 0 && within(weekend_terms, day_terms) &&
         within(weekday_terms, day_terms) &&
         within(seasonal_terms, year_terms > 0 ? day_terms - 1 : 0) &&
         (trusted.empty() || std::ssize(trusted) == n_cycle_parts);
}

void Calendar::apply(double time, std::span<double> features) const {
  const auto day = take(features, day_terms);
  const auto year = take(features, year_terms);
  day[0] = 1;
  set_harmonics(day_cycle.phase(time), day.subspan(1));
  set_harmonics(year_cycle.phase(time), year);
  const auto add_scaled = [&](std::span<const double> terms, double factor) {
    std::ranges::transform(terms, take(features, std::ssize(terms)).begin(),
                           [&](double term) { return factor * term; });
  };
  if (features.empty()) return;
  const Index weekday = week_cycle.part(time);
  add_scaled(day.first(weekend_terms), double(weekday >= 5));
  for (Index d = 0; d < 7; ++d) add_scaled(day.first(weekday_terms), double(weekday == d));
  for (Index k = 0; k < 2 && seasonal_terms > 0; ++k) {
    add_scaled(day.subspan(1, seasonal_terms), year[k]);
  }
}

Matrix Calendar::features(std::span<const double> times) const {
  Matrix all = Matrix::unset(std::ssize(times), size());
  for (Index i = 0; i < all.rows(); ++i) apply(times[i], all.row(i));
  return all;
}

void Calendar::trust_near(std::span<const double> times) {
  if (size() == 1) return;
  trusted.assign(n_cycle_parts, 0);
  const auto trust = [&](const Cycle& cycle, bool in_use, double reach) {
    const auto flags = std::span(trusted).subspan(cycle.first_part, cycle.n_parts);
    if (!in_use) std::ranges::fill(flags, 1);
    for (const double time : in_use ? times : times.first(0)) {
      flags[cycle.part(time - reach)] = flags[cycle.part(time)] = 1;
      flags[cycle.part(time + reach)] = 1;
    }
  };
  trust(day_cycle, day_terms > 1, 1200);
  trust(week_cycle, weekend_terms + weekday_terms > 0, 0);
  trust(year_cycle, year_terms > 0, 10 * seconds_in_a_day);
}

bool Calendar::trusts(double time) const {
  return trusted.empty() ||
         std::ranges::all_of(
             std::array{day_cycle, week_cycle, year_cycle},
             [&](const Cycle& cycle) { return trusted[cycle.first_part + cycle.part(time)] != 0; });
}

}  // namespace fewsense
