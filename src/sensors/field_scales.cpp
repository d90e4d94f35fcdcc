#include "sensors/field_scales.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/order.hpp"
#include "core/require.hpp"

namespace fewsense::sensors {
namespace {

constexpr double least_variance = 1e-60;

/// A number for each column's unit; all 0 if they could be one.
std::vector<Index> guess_units(std::span<const double> variances) {
  // With a variance this far below the mean, a column would count for nothing.
  constexpr double negligible = 0.01;
  // So few columns are a table of quantities. More are a field, whose spreads run on from great to
  // small unless a gap of this ratio parts two variables.
  constexpr Index most_table_columns = 64;
  constexpr double gap = 64;
  std::vector<Index> units(variances.size());
  std::vector<Index> order = top_indices(variances, std::ssize(variances));
  std::erase_if(order, [&](Index j) { return variances[j] <= least_variance; });
  const Index n = std::ssize(order);
  const Index lower_third = 2 * n / 3;
  if (n < 2 || variances[order[lower_third]] > negligible * as_vector(variances)(order).mean())
    return units;
  for (Index k = 1; k < n; ++k) {
    const bool parts = n <= most_table_columns ||
                       (k <= lower_third && variances[order[k - 1]] > gap * variances[order[k]]);
    units[order[k]] = units[order[k - 1]] + Index(parts);
  }
  return units;
}

std::vector<Index> numbered_units(std::span<const std::string> names, Index n_columns) {
  require(std::ssize(names) <= 1 || std::ssize(names) == n_columns, "units has ", names.size(),
          " names, but needs one, or one for each of the ", n_columns, " columns");
  std::map<std::string, Index> numbers;
  std::vector<Index> units(n_columns);
  for (Index j = 0; j < std::ssize(names); ++j) {
    units[j] = numbers.try_emplace(names[j], std::ssize(numbers)).first->second;
  }
  return units;
}

}  // namespace

std::vector<double> field_scales(std::span<const double> variances,
                                 const SensorReconstructorOptions& options,
                                 std::vector<std::string>& warnings) {
  const Index n = std::ssize(variances);
  const bool guesses = options.units.empty() && options.weights.empty() &&
                       options.coordinates.empty() && options.catalogue.empty();
  const std::vector<Index> units =
      guesses ? guess_units(variances) : numbered_units(options.units, n);
  const Index n_units = std::ranges::max(units) + 1;
  if (guesses && n_units > 1) {
    warnings.push_back(
        concat("the columns' spreads are too far apart for one unit, so they were "
               "scaled as ",
               n_units, " variables; say what they are with units"));
  }
  std::vector<double> sums(n_units);
  std::vector<double> sizes(n_units);
  for (Index j = 0; j < n; ++j) {
    sums[units[j]] += variances[j];
    // Land, where one variable has no values, must not make the rest of it count for more.
    sizes[units[j]] += double(n_units == 1 || variances[j] > 0);
  }
  std::vector<double> scales(n);
  for (Index j = 0; j < n; ++j) {
    const double variance = sums[units[j]] / sizes[units[j]];
    scales[j] = variance > least_variance ? 1 / std::sqrt(variance) : 0;
  }
  return scales;
}

std::vector<double> weighted_scales(std::vector<double> scales, std::span<const double> weights,
                                    std::span<const std::string> column_names) {
  constexpr double trace = 1e-6;
  const Index n = std::ssize(scales);
  require(std::ssize(weights) <= 1 || std::ssize(weights) == n, "weights has ", weights.size(),
          " values, but needs one for each of the ", n, " columns");
  if (weights.empty()) return scales;
  for (Index j = 0; j < std::ssize(weights); ++j) {
    if (weights[j] >= 0 && weights[j] < 1e300) continue;
    refuse("weights has ", weights[j], " for ", column_text(column_names, j),
           ", but a weight must be finite and not negative");
  }
  const double mean = as_vector(weights).mean();
  require(mean > 0, "weights are all 0, so no column's error would count");
  if (weights.size() > 1)
    as_vector(scales).array() *= (as_vector(weights).array() / mean).max(trace).sqrt();
  return scales;
}

std::vector<double> error_weights(std::span<const double> scales, std::span<const double> weights) {
  std::vector<double> counts(scales.size());
  as_vector(counts) = as_vector(scales).cwiseAbs2();
  if (weights.size() > 1) as_vector(counts).array() *= as_vector(weights).array();
  const auto [least, most] = std::ranges::minmax(counts);
  if (least == most) return {};
  as_vector(counts) /= as_vector(counts).mean();
  return counts;
}

}  // namespace fewsense::sensors
