#include "assessment/resampling.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "core/order.hpp"
#include "fewsense/error.hpp"

namespace fewsense {
namespace {

TEST(JudgingSplits, KeepEachSubjectOnOneSide) {
  const Matrix rows(60, 1);
  Examples examples{.rows = rows};
  for (int row = 0; row < 60; ++row) {
    examples.groups.push_back(row % 10);
    examples.labels.push_back(row % 2);
  }
  std::set<std::vector<Index>> different;
  for (int number = 0; number < 12; ++number) {
    const Split split = outer_split(examples, number, 0);
    std::set<Index> trained;
    for (const Index row : split.train) trained.insert(examples.groups[row]);
    for (const Index row : split.test) EXPECT_FALSE(trained.contains(examples.groups[row]));
    different.insert(split.test);
  }
  EXPECT_GT(different.size(), 5);
}

TEST(JudgingSplits, TestATimeSeriesOnlyOnItsFuture) {
  const Matrix rows(100, 1);
  const Examples examples{.rows = rows, .time_ordered = true};
  for (int number = 0; number < max_time_splits; ++number) {
    const Split split = outer_split(examples, number, 0);
    EXPECT_EQ(split.train, index_range(90 - 10 * number));
    EXPECT_EQ(split.test.front(), 90 - 10 * number);
  }
}

TEST(JudgingSplits, AreFewerForMoreRows) {
  const auto count = [](Index n_rows) {
    const Matrix rows(n_rows, 1);
    return default_split_count({.rows = rows}, 0);
  };
  EXPECT_EQ(count(200), 5);
  EXPECT_EQ(count(3000), 2);
  EXPECT_EQ(count(3500), 1);
  EXPECT_THROW(count(1), InvalidInput);
}

TEST(FewerRows, AreNestedAndKeepEveryClass) {
  const Matrix rows(100, 1);
  Examples examples{.rows = rows};
  for (int row = 0; row < 100; ++row) examples.labels.push_back(row < 96 ? 0 : 1);
  const std::vector<Index> few = fewer_rows(examples, index_range(100), 5, 0);
  EXPECT_EQ(few.size(), 5);
  EXPECT_GE(few.back(), 96);
  EXPECT_TRUE(std::ranges::includes(fewer_rows(examples, index_range(100), 50, 0), few));
}

}  // namespace
}  // namespace fewsense
