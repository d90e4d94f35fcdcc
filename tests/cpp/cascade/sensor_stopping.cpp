#include "cascade/sensor_stopping.hpp"

#include <gtest/gtest.h>

#include "fewsense/error.hpp"

namespace fewsense::cascade {
namespace {

/// Half the rows are sure and right after one step. The others are right only after a second.
std::vector<Trajectory> easy_and_hard_rows() {
  using Point = Trajectory::Point;
  std::vector<Trajectory> runs;
  for (int row = 0; row < 1000; ++row) {
    const Point first = row % 2 == 0 ? Point{{0.999, 0.001, 1}, 1} : Point{{0.6, 0.4, 1}, 1, 1, -1};
    runs.push_back({{first, {{0.999, 0, 0}, 2}}, row});
  }
  return runs;
}

TEST(Stopping, IsTheCheapestThatMeetsTheAim) {
  const std::vector<Trajectory> runs = easy_and_hard_rows();
  EXPECT_EQ(choose_stopping(runs, {}, {}).score.mean_cost, 1.5);
  EXPECT_EQ(choose_stopping(runs, {.error_rate = 0.01}, {}).score.mean_cost, 1.5);
  EXPECT_EQ(choose_stopping(runs, {.error_rate = 0.7}, {}).score.mean_cost, 1);
}

TEST(Stopping, CountsEachPartUnderTheRuleThatTheOthersChoose) {
  // Every mistake at the first step lies in one part, so the others would stop there.
  std::vector<Trajectory> runs = easy_and_hard_rows();
  for (Trajectory& run : runs) {
    run.cluster /= 100;
    if (run.cluster > 0) run.points[0].loss = run.points[0].lead = 0;
  }
  const Stopping stopping = choose_stopping(runs, {}, {});
  EXPECT_FALSE(stopping.rule.stops(runs[1].points[0].status));
  EXPECT_DOUBLE_EQ(stopping.score.error_rate, 0.05);
  EXPECT_DOUBLE_EQ(stopping.score.mean_cost, 0.1 * 1 + 0.9 * 1.5);
  EXPECT_EQ(stopping.score.unsure_rate, 0);
}

TEST(Stopping, RefusesARateThatTheRowsAreTooFewToConfirm) {
  // A cascade that errs once in 1,000 has more than a third of a chance of no error in these rows.
  EXPECT_THROW(choose_stopping(easy_and_hard_rows(), {.error_rate = 1e-3}, {}), InvalidInput);
}

TEST(Stopping, CountsRowsThatErrTogetherAsFewer) {
  // One subject of 50 is always misread, and 2% is what the probabilities foretell.
  std::vector<Trajectory> runs(1000);
  for (int row = 0; row < 1000; ++row) runs[row] = {{{{0.98, 0, 0}, 1, double(row < 20)}}, row};
  EXPECT_NO_THROW(choose_stopping(runs, {.error_rate = 0.045}, {}));
  for (Trajectory& run : runs) run.cluster /= 20;
  EXPECT_THROW(choose_stopping(runs, {.error_rate = 0.045}, {}), InvalidInput);
}

}  // namespace
}  // namespace fewsense::cascade
