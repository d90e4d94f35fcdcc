#include "sensors/rules.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/columns.hpp"
#include "core/examples.hpp"
#include "core/require.hpp"

namespace fewsense::sensors {
namespace {

using Names = std::span<const std::string>;

constexpr Index witness_effort = 20'000'000;
constexpr double any_finite = std::numeric_limits<double>::max();

/// Fills `rules.columns`, with the groups first, and returns each column's device.
std::vector<Index> form_devices(Rules& rules, const SensorOptions& options, Names names,
                                Index n_columns) {
  std::vector<Index> device_of(n_columns, -1);
  for (const auto& group : options.column_groups) {
    require(!group.empty(), "column_groups has an empty group");
    check_columns("column_groups", group, n_columns);
    for (const Index column : group) {
      require(device_of[column] < 0, "column_groups names ", column_text(names, column), " twice");
      device_of[column] = rules.n_devices();
    }
    rules.columns.push_back(group);
  }
  for (Index column = 0; column < n_columns; ++column) {
    if (device_of[column] >= 0) continue;
    device_of[column] = rules.n_devices();
    rules.columns.push_back({column});
  }
  return device_of;
}

void sort_out_devices(Rules& rules, const SensorOptions& options, Names names,
                      std::span<const Index> device_of, std::span<const double> missing) {
  check_columns("include", options.include, std::ssize(device_of));
  check_columns("exclude", options.exclude, std::ssize(device_of));
  std::vector<bool> valid(rules.n_devices());
  for (std::size_t j = 0; j < device_of.size(); ++j) {
    if (missing[j] < 1) valid[device_of[j]] = true;
  }
  std::vector<bool> excluded(rules.n_devices());
  for (const Index column : options.exclude) excluded[device_of[column]] = true;
  std::vector<bool> included(rules.n_devices());
  for (const Index column : options.include) {
    const Index device = device_of[column];
    require(!excluded[device], "include and exclude both name ", column_text(names, column),
            rules.columns[device].size() > 1 ? " or its device" : "");
    require(valid[device], "include names ", column_text(names, column),
            ", which is missing (NaN) in every row");
    if (!included[device]) rules.required.push_back(device);
    included[device] = true;
  }
  for (Index device = 0; device < rules.n_devices(); ++device) {
    if (valid[device] && !excluded[device]) rules.allowed.push_back(device);
  }
  require(!rules.allowed.empty(), "every column is in exclude, or missing (NaN) in every row");
}

void set_costs(Rules& rules, const SensorOptions& options, Names names,
               std::span<const Index> device_of) {
  const Index n_costs = std::ssize(options.costs);
  const bool by_column = n_costs == std::ssize(device_of);
  require(n_costs == 0 || by_column || n_costs == rules.n_devices(), "there are ", n_costs,
          " costs for ", std::ssize(device_of), " columns");
  require(!options.budget || n_costs > 0, "budget needs costs");
  if (options.budget) require_between("budget", *options.budget, 0, any_finite);
  rules.costs.resize(rules.n_devices());
  for (Index i = 0; i < n_costs; ++i) {
    if (!(options.costs[i] >= 0 && std::isfinite(options.costs[i]))) {
      refuse("costs has ", options.costs[i], " for ",
             by_column ? column_text(names, i) : concat("device ", i),
             ", but a cost must be finite and not negative");
    }
    rules.costs[by_column ? device_of[i] : i] += options.costs[i];
  }
  rules.least_cost = any_finite;
  for (const Index device : rules.allowed) {
    rules.least_cost = std::min(rules.least_cost, rules.costs[device]);
  }
}

void set_quotas(Rules& rules, const SensorOptions& options, std::span<const Index> device_of) {
  if (options.regions.empty()) return;
  rules.quotas_of.resize(rules.n_devices());
  for (const Region& region : options.regions) {
    const int quota = int(rules.quotas.size());
    const std::string name = region.name.empty() ? concat("regions[", quota, "]")
                                                 : concat("regions['", region.name, "']");
    check_columns(name, region.columns, std::ssize(device_of));
    Index size = 0;
    for (const Index column : region.columns) {
      auto& quotas = rules.quotas_of[device_of[column]];
      if (!quotas.empty() && quotas.back() == quota) continue;
      quotas.push_back(quota);
      size += Index(std::ranges::binary_search(rules.allowed, device_of[column]));
    }
    const Index most = region.most.value_or(rules.n_devices() + std::max<Index>(0, region.least));
    require(0 <= region.least && region.least <= most, name, " has a least of ", region.least,
            ", which must lie between 0 and its most");
    require(region.least <= size, name, " must hold at least ", region.least,
            " sensors, but has only ", size, " that may be chosen");
    rules.quotas.push_back({name, region.least, most});
  }
  for (const auto& quotas : rules.quotas_of) {
    const auto has_least = [&](int quota) { return rules.quotas[quota].least > 0; };
    rules.quota_overlap = std::max(rules.quota_overlap, std::ranges::count_if(quotas, has_least));
  }
}

void set_distance(Rules& rules, const SensorOptions& options, Names names, Index n_columns) {
  const Matrix& places = options.coordinates;
  require(places.empty() || places.rows() == n_columns, "coordinates has ", places.rows(),
          " rows, but needs one for each of the ", n_columns, " columns");
  if (!options.min_distance) return;
  require_between("min_distance", *options.min_distance, 0, any_finite);
  require(!places.empty(), "min_distance needs coordinates");
  for (const Index column : rules.columns_of(rules.allowed)) {
    if (std::ranges::all_of(places.row(column), [](double x) { return std::isfinite(x); }))
      continue;
    refuse("the coordinates of ", column_text(names, column), " are not finite");
  }
  rules.coordinates = places;
  rules.min_distance = *options.min_distance;
}

void check_count(const Rules& rules, const SensorOptions& options, Index n_columns) {
  if (rules.reads_everything()) {
    require(rules.quotas.empty() && rules.min_distance == 0,
            "regions and min_distance need n_sensors or a budget");
  }
  if (!rules.count) return;
  const Index count = *rules.count;
  require(count > 0, "n_sensors is ", count, ", but must be at least 1");
  require(options.column_groups.empty() || count <= rules.n_devices(), "n_sensors is ", count,
          ", but with column_groups it counts devices, and there are only ", rules.n_devices());
  require(count <= n_columns, "n_sensors is ", count, ", but the data has only ", n_columns,
          " columns (", n_columns, " feature(s))");
  require(count <= std::ssize(rules.allowed), "n_sensors is ", count, ", but only ",
          std::ssize(rules.allowed), " are left after exclude and columns that are never valid");
  require(count >= std::ssize(rules.required), "n_sensors is ", count, ", but include names ",
          std::ssize(rules.required), ", which count towards it");
}

std::optional<Devices> find_witness(const Rules& rules, Index& effort, const Context& context) {
  Placement placement(rules);
  for (const Index device : rules.required) {
    if (!placement.admits(device)) return std::nullopt;
    placement.add(device);
  }
  return placement.completion(rules.allowed, effort, context);
}

/// Lifts each limit in turn, and names those without which the rest could be met.
[[noreturn]] void refuse_conflict(Rules rules, const SensorOptions& options, bool proven,
                                  const Context& context) {
  std::string names = rules.count ? concat("n_sensors=", *rules.count) : "one sensor or more";
  const auto lift = [&](auto& limit, const auto& lifted, const std::string& name) {
    const auto original = std::exchange(limit, lifted);
    Index effort = witness_effort / (4 + std::ssize(rules.quotas));
    if (!find_witness(rules, effort, context)) return;
    limit = original;
    names += ", " + name;
  };
  lift(rules.required, Devices(), "include");
  if (rules.budget) {
    lift(*rules.budget, any_finite / 2, concat("costs with budget=", *rules.budget));
  }
  for (Quota& quota : rules.quotas) {
    if (quota.least > 0) {
      lift(quota.least, Index(0), concat("at least ", quota.least, " in ", quota.name));
    }
    lift(quota.most, rules.n_devices(), concat("at most ", quota.most, " in ", quota.name));
  }
  lift(rules.min_distance, 0.0, concat("min_distance=", rules.min_distance));
  if (!options.exclude.empty()) names += ", given exclude";
  refuse(proven ? "these limits cannot all hold: " : "no way was found to keep all these limits: ",
         names);
}

}  // namespace

Rules::Rules(const SensorOptions& options, Names column_names, std::span<const double> missing,
             const Context& context)
    : count(options.n_sensors), budget(options.budget), n_lost(options.survive) {
  const Index n_columns = std::ssize(missing);
  const std::vector<Index> device_of = form_devices(*this, options, column_names, n_columns);
  sort_out_devices(*this, options, column_names, device_of, missing);
  set_costs(*this, options, column_names, device_of);
  set_quotas(*this, options, device_of);
  set_distance(*this, options, column_names, n_columns);
  check_count(*this, options, n_columns);
  require(n_lost >= 0 && n_lost < count.value_or(std::ssize(allowed)), "survive is ", n_lost,
          ", but must be at least 0 and less than the number of sensors, ",
          count.value_or(std::ssize(allowed)));
  if (reads_everything()) required.clear();
  Index effort = witness_effort;
  auto found = find_witness(*this, effort, context);
  if (!found) refuse_conflict(*this, options, effort >= 0, context);
  witness = std::move(*found);
}

std::vector<Index> Rules::columns_of(std::span<const Index> devices) const {
  std::vector<Index> all;
  for (const Index device : devices) {
    all.insert(all.end(), columns[device].begin(), columns[device].end());
  }
  return all;
}

Index Rules::expected_count() const {
  if (!budget || count) return count.value_or(1);
  double total = 0;
  for (const Index device : allowed) total += costs[device];
  const double share = total > *budget ? *budget / total : 1;
  return std::max(std::ssize(witness), Index(std::ceil(share * double(allowed.size()))));
}

}  // namespace fewsense::sensors
