#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <numbers>

#include "design/timeline.hpp"
#include "kernels/random.hpp"
#include "pipeline/calendar.hpp"
#include "pipeline/history.hpp"

namespace fewsense {
namespace {

// The exponential average of a ramp lags it by one time constant, however it is sampled.
TEST(History, FollowsARampAtUnevenSteps) {
  const History history{.time_constants = {1, 4}, .least_weights = {0.9, 0.9}, .longest_step = 3};
  std::vector<double> state(history.state_size(), NAN);
  std::array<double, 2> averages{};
  Random random(Stream(0, "steps"));
  double time = 0;
  const auto advance = [&](double step, bool is_live = true) {
    time += step;
    history.advance(time, std::array{is_live ? 2 * time : NAN}, state, averages);
  };
  advance(0);
  EXPECT_TRUE(std::isnan(averages[0]));
  for (int i = 0; i < 100; ++i) advance(3 * random.uniform());
  EXPECT_NEAR(averages[0], 2 * (time - 1), 1e-9);
  EXPECT_NEAR(averages[1], 2 * (time - 4), 1e-9);
  advance(0.5, false);
  EXPECT_TRUE(std::isnan(averages[0]));
  EXPECT_NEAR(averages[1], 2 * (time - 4.5), 1e-9);
  advance(1);
  EXPECT_NEAR(averages[0], 2 * (time - 1), 1e-9);
  advance(10);
  EXPECT_TRUE(std::isnan(averages[1]));
}

TEST(Calendar, KnowsTheHourAndTheWeekday) {
  const Calendar calendar{.day_terms = 5, .weekend_terms = 1, .weekday_terms = 1};
  // 03:00 on Saturday 2 March 2024, and on Monday 29 December 1969.
  const Matrix features = calendar.features(std::array{1'709'348'400.0, -248'400.0});
  const double root = std::numbers::sqrt2 / 2;
  const Matrix expected{{1, root, root, 0, 1, 1, 0, 0, 0, 0, 0, 1, 0},
                        {1, root, root, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0}};
  ASSERT_EQ(features.size(), expected.size());
  for (Index k = 0; k < features.size(); ++k) {
    EXPECT_NEAR(features.data()[k], expected.data()[k], 1e-9) << k;
  }
}

TEST(Timeline, PairsRowsOnlyWithinARunAndNotAcrossAGap) {
  const Timeline timeline({{0, 1, 2, 3, 7, NAN, 8, 9.2, 0, 1, 2}}, {});
  EXPECT_EQ(timeline.rows, (std::vector<Index>{0, 1, 2, 3, 4, 6, 7, 8, 9, 10}));
  EXPECT_EQ(timeline.step, 1);
  EXPECT_EQ(timeline.later(2), (std::vector<Index>{2, 3, -1, -1, 6, -1, -1, 9, -1, -1}));
}

}  // namespace
}  // namespace fewsense
