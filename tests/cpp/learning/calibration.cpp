#include "learning/calibration.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/random.hpp"

namespace fewsense {
namespace {

struct ScoredRows {
  Matrix scores;
  std::vector<int> labels;
};

/// Normal scores in some unit, among which the label's leads by `lead` on average.
ScoredRows scored_rows(Index n_rows, Index n_classes, double lead, double unit) {
  Random random(Stream(n_rows, "calibration"));
  ScoredRows rows{Matrix(n_rows, n_classes), std::vector<int>(n_rows)};
  for (Index i = 0; i < n_rows; ++i) {
    rows.labels[i] = int(random.below(n_classes));
    for (double& score : rows.scores.row(i)) score = unit * random.normal();
    rows.scores(i, rows.labels[i]) += unit * lead;
  }
  return rows;
}

/// The loss when a share of each label is given to its strongest rival.
double softened_loss(const ScoredRows& rows, double factor, std::span<const double> offsets) {
  std::vector<int> rivals;
  for (Index i = 0; i < rows.scores.rows(); ++i) {
    std::vector<double> others(rows.scores.row(i).begin(), rows.scores.row(i).end());
    others[rows.labels[i]] = -HUGE_VAL;
    rivals.push_back(int(std::ranges::max_element(others) - others.begin()));
  }
  return std::lerp(cross_entropy(rows.scores, rows.labels, factor, offsets),
                   cross_entropy(rows.scores, rivals, factor, offsets),
                   1 / double(rows.scores.rows() + 2));
}

void expect_no_factor_does_better(const ScoredRows& rows, std::span<const double> offsets = {}) {
  double least = HUGE_VAL;
  for (int step = -400; step <= 150; ++step) {
    least = std::min(least, softened_loss(rows, std::pow(10, step / 50.0), offsets));
  }
  const double factor = calibration_factor(rows.scores, rows.labels, offsets);
  EXPECT_LE(softened_loss(rows, factor, offsets), least * 1.001) << "at the factor " << factor;
}

TEST(Calibration, MatchesASearchOnMisleadingWorthlessAndSeparableScoresOfAnySize) {
  for (const Index n_rows : {1, 7, 100}) {
    for (const double lead : {-2.0, 0.0, 1.5, 30.0}) {
      for (const double unit : {0.0, 1e-9, 1e-3, 1.0, 1e3, 1e6}) {
        SCOPED_TRACE(testing::Message() << n_rows << " rows, lead " << lead << ", unit " << unit);
        expect_no_factor_does_better(scored_rows(n_rows, 2, lead, unit));
        expect_no_factor_does_better(scored_rows(n_rows, 3, lead, unit),
                                     std::array{-0.2, -2.0, -3.0});
      }
    }
  }
}

TEST(Calibration, OneWildRowDoesNotStopTheSearch) {
  for (const double wild : {-1e7, -1e3, 1e3, 1e7}) {
    SCOPED_TRACE(wild);
    ScoredRows rows = scored_rows(300, 3, 2, 1);
    rows.scores(0, rows.labels[0]) = wild;
    expect_no_factor_does_better(rows);
  }
}

}  // namespace
}  // namespace fewsense
