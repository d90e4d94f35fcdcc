#include "evaluation/intervals.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "core/order.hpp"

namespace fewsense {
namespace {

using Range = Clusters::Range;

Estimate mean_of(const std::vector<double>& values, const Examples& examples, Range range) {
  const Clusters clusters(examples, index_range(std::ssize(values)),
                          std::vector<Index>(values.size()), 0);
  return clusters.ratio([&](Index row) { return values[row]; }, [](Index) { return 1.0; }, range);
}

TEST(Intervals, StudentsQuantilesMatchTheTables) {
  EXPECT_NEAR(student_quantile(1), 12.706, 1e-3);
  EXPECT_NEAR(student_quantile(5), 2.571, 1e-3);
  EXPECT_NEAR(student_quantile(30), 2.042, 1e-3);
}

TEST(Intervals, AMeanGetsStudentsInterval) {
  const Estimate mean = mean_of({1, 2, 3, 4, 5}, {}, Range::any);
  EXPECT_DOUBLE_EQ(mean.value, 3);
  EXPECT_NEAR(mean.high - 3, 2.7764 * std::sqrt(0.5), 1e-4);
}

TEST(Intervals, NoMistakeInAFewRowsIsNotCertainty) {
  const Estimate share = mean_of(std::vector<double>(20, 1), {}, Range::proportion);
  EXPECT_EQ(share.high, 1);
  EXPECT_NEAR(share.low, 0.83, 0.02);
}

TEST(Intervals, OneSubjectSaysNothingOfOthers) {
  const Estimate share = mean_of({1, 0, 1, 1}, {.groups = {7, 7, 7, 7}}, Range::proportion);
  EXPECT_EQ(share.low, 0);
  EXPECT_EQ(share.high, 1);
}

TEST(Intervals, ScoringTheSameRowsAgainDoesNotNarrowThem) {
  const auto width = [](Index n_passes) {
    std::vector<Index> rows;
    std::vector<Index> splits;
    for (Index i = 0; i < 100 * n_passes; ++i) {
      rows.push_back(i % 100);
      splits.push_back(i / 20);
    }
    const Estimate share = Clusters({}, rows, splits, 0.2)
                               .ratio([](Index i) { return double(i % 4 > 0); },
                                      [](Index) { return 1.0; }, Range::proportion);
    return share.high - share.low;
  };
  EXPECT_NEAR(width(10), width(1), 1e-9);
}

TEST(Intervals, CoverTheTruthWhenRowsAreAlike) {
  constexpr Index n_trials = 400;
  Examples subjects;
  for (Index row = 0; row < 240; ++row) subjects.groups.push_back(row / 20);
  int covered_by_subject = 0;
  int covered_in_time = 0;
  for (Index trial = 0; trial < n_trials; ++trial) {
    Random random(Stream(1, "coverage").at(trial));
    std::vector<double> hits;
    std::vector<double> series;
    double skill = 0;
    double drift = random.normal();
    for (Index row = 0; row < 240; ++row) {
      if (row % 20 == 0) skill = 0.4 + 0.6 * random.uniform();
      hits.push_back(double(random.uniform() < skill));
      series.push_back(drift = 0.8 * drift + 0.6 * random.normal());
    }
    const Estimate share = mean_of(hits, subjects, Range::proportion);
    const Estimate mean = mean_of(series, {.time_ordered = true}, Range::any);
    covered_by_subject += int(share.low <= 0.7 && 0.7 <= share.high);
    covered_in_time += int(mean.low <= 0 && 0 <= mean.high);
  }
  EXPECT_NEAR(double(covered_by_subject) / n_trials, 0.95, 0.035);
  EXPECT_NEAR(double(covered_in_time) / n_trials, 0.95, 0.035);
}

}  // namespace
}  // namespace fewsense
