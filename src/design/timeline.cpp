#include "design/timeline.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>
#include <string>

#include "core/order.hpp"
#include "core/require.hpp"

namespace fewsense {
namespace {

/// Smaller groups are copies or replicates, not runs.
constexpr Index least_rows_in_a_run = 8;

/// Each row's group, numbered as they first appear; all 0 if the groups are not runs.
std::vector<Index> run_numbers(std::span<const Index> groups, Index n_rows) {
  std::map<Index, Index> numbers;
  std::vector<Index> runs(n_rows);
  for (Index row = 0; row < std::ssize(groups); ++row) {
    runs[row] = numbers.try_emplace(groups[row], std::ssize(numbers)).first->second;
  }
  if (least_rows_in_a_run * std::ssize(numbers) > n_rows) std::ranges::fill(runs, 0);
  return runs;
}

}  // namespace

Timeline::Timeline(const Times& given, std::span<const Index> groups) {
  const std::vector<double>& all = given.values;
  for (Index row = 0; row < std::ssize(all); ++row) {
    require(!std::isinf(all[row]), "the time of row ", row, " (from 0) is infinite");
    if (!std::isnan(all[row])) rows.push_back(row);
  }
  const std::vector<Index> runs = run_numbers(groups, std::ssize(all));
  const auto by_run = [&](Index row) { return runs[row]; };
  if (!std::ranges::is_sorted(rows, {}, by_run)) std::ranges::stable_sort(rows, {}, by_run);
  Index n_back = 0;
  for (Index i = 1; i < size(); ++i) n_back += Index(all[rows[i]] < all[rows[i - 1]]);
  if (4 * n_back > size()) {
    std::ranges::stable_sort(rows, {}, [&](Index row) { return std::pair(runs[row], all[row]); });
  }

  std::vector<double> steps;
  for (Index i = 0; i < size(); ++i) {
    times.push_back(all[rows[i]]);
    const bool starts = i == 0 || times[i] < times[i - 1] || runs[rows[i]] != runs[rows[i - 1]];
    starts_run.push_back(std::uint8_t(starts));
    if (!starts && times[i] > times[i - 1]) steps.push_back(times[i] - times[i - 1]);
  }
  if (steps.empty()) return;
  const auto longest_but = [&](Index count) {
    std::ranges::nth_element(steps, steps.begin() + count, std::greater());
    return steps[count];
  };
  const Index n = std::ssize(steps);
  step = longest_but(n / 2);
  longest_usual_step = longest_but(std::min(n / 2, std::max<Index>(4, n / 200)));
}

std::vector<Index> Timeline::later(double horizon) const {
  if (horizon == 0) return index_range(size());
  std::vector<Index> found(size(), -1);
  for (Index i = 0, next = 0; i < size(); ++i) {
    const auto miss = [&](Index position) { return times[position] - times[i] - horizon; };
    next = std::max(next, i);
    while (next + 1 < size() && starts_run[next + 1] == 0 && miss(next) + miss(next + 1) < 0) {
      ++next;
    }
    if (std::abs(miss(next)) < step / 2 && next > i) found[i] = next;
  }
  return found;
}

double horizon_in_times(std::string_view horizon, bool of_dates, double step) {
  if (horizon.empty()) return 0;
  double amount = NAN;
  const auto parsed = std::from_chars(horizon.data(), horizon.data() + horizon.size(), amount);
  std::string unit(horizon.substr(parsed.ptr - horizon.data()));
  std::erase(unit, ' ');
  for (char& letter : unit) letter = char(std::tolower(static_cast<unsigned char>(letter)));
  if (unit.size() > 2 && unit.back() == 's') unit.pop_back();
  require(amount >= 0 && amount < 1e100, "horizon is '", horizon,
          "', but must be a time that is not negative, such as 3 or '6h'");
  if (unit.empty()) return of_dates ? amount * step : amount;
  require(of_dates, "horizon is '", horizon, "', but the times are not dates: give a plain number");
  constexpr std::array<std::pair<std::string_view, double>, 7> units{
      {{"second", 1},
       {"minute", 60},
       {"hour", 3600},
       {"day", seconds_in_a_day},
       {"week", 7 * seconds_in_a_day},
       {"month", seconds_in_a_year / 12},
       {"year", seconds_in_a_year}}};
  for (const auto& [name, seconds] : units) {
    if (name.starts_with(unit) && unit != "m") return amount * seconds;
  }
  refuse("horizon is '", horizon, "', but its unit must be s, min, h, d, w, month or y");
}

}  // namespace fewsense
