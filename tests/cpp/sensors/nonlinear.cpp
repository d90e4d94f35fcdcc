#include "sensors/nonlinear.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "learning/moments.hpp"

namespace fewsense::sensors {
namespace {

/// The answer is the size of the sum of columns 0 to 3, of which none says anything by a line.
void expect_the_fold_within_limits(bool as_classes) {
  Random random(Stream(0, "fold"));
  Matrix cells(1200, 20);
  for (double& cell : cells) cell = random.normal();
  Matrix sizes(cells.rows(), 1);
  Examples examples{.rows = cells};
  for (Index i = 0; i < cells.rows(); ++i) {
    // The best single column is out of reach.
    cells(i, 4) = sizes(i, 0) = std::abs(cells(i, 0) + cells(i, 1) + cells(i, 2) + cells(i, 3));
    if (as_classes) examples.labels.push_back(int(sizes(i, 0) > 1.35));
  }
  SensorOptions options{.n_sensors = 6, .include = {19}, .exclude = {4}, .budget = 7.5};
  options.costs.assign(20, 1);
  options.costs[15] = 4;
  options.column_groups = {{1, 9}};
  options.regions = {{"pair", {14, 15}, 1, 1}};
  const Context context;
  Problem problem(examples, options, Units::own, context);
  centre_columns(sizes);
  problem.targets = sizes;
  const Pool pool = pool_of(problem, problem.rules.allowed);
  const auto columns = [&](const Devices& devices) {
    const std::vector<Index> all = problem.rules.columns_of(devices);
    EXPECT_EQ(all.front(), 19);
    return std::set(all.begin(), all.end());
  };
  const std::set<Index> wanted{19, 0, 1, 9, 2, 3, 14};
  Devices start =
      pool.search().forward(nullptr, Devices(pool.devices.rbegin(), pool.devices.rend()));
  ASSERT_NE(columns(start), wanted);
  const SearchRows rows(pool, false);
  Devices pruned = prune_network(pool, rows, start, 1);
  EXPECT_EQ(columns(pruned), wanted);

  // Exchanges mend a design that lacks one of them.
  const auto device_of = [&](Index column) {
    return std::ranges::find(problem.rules.columns, std::vector{column}) -
           problem.rules.columns.begin();
  };
  std::ranges::replace(pruned, device_of(2), device_of(7));
  EXPECT_EQ(columns(exchange_by_trees(pool, rows, {&pruned, 1}, 1).devices), wanted);
}

TEST(NonlinearSearches, FindClassesWithinTheLimits) { expect_the_fold_within_limits(true); }

TEST(NonlinearSearches, FindQuantitiesWithinTheLimits) { expect_the_fold_within_limits(false); }

}  // namespace
}  // namespace fewsense::sensors
