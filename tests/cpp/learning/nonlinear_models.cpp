#include <gtest/gtest.h>

#include <cmath>

#include "core/order.hpp"
#include "fewsense/error.hpp"
#include "learning/even_ranks.hpp"
#include "learning/forest.hpp"
#include "learning/kernel_machine.hpp"
#include "learning/linear.hpp"

namespace fewsense {
namespace {

Matrix uniform_rows(Index n_rows, Index n_inputs, std::uint64_t seed) {
  Random random(Stream(seed, "uniform rows"));
  Matrix rows(n_rows, n_inputs);
  for (double& cell : rows) cell = 2 * random.uniform() - 1;
  return rows;
}

/// Three rings about the origin.
Targets rings(const Matrix& rows) {
  std::vector<int> labels(rows.rows());
  for (Index i = 0; i < rows.rows(); ++i)
    labels[i] = std::min(2, int(2.2 * std::hypot(rows(i, 0), rows(i, 1))));
  return Targets::of_classes(labels, 3);
}

Targets ripples(const Matrix& rows) {
  Matrix values(rows.rows(), 1);
  for (Index i = 0; i < rows.rows(); ++i) values(i, 0) = std::sin(3 * rows(i, 0)) * rows(i, 1);
  return Targets::of_quantities(values);
}

double share_right(const Matrix& scores, const Targets& targets) {
  double right = 0;
  for (Index i = 0; i < scores.rows(); ++i)
    right += double(argmax(scores.row(i)) == targets.labels[i]);
  return right / double(scores.rows());
}

double mean_squared_error(const Matrix& answers, const Targets& targets) {
  double sum = 0;
  for (Index i = 0; i < answers.rows(); ++i)
    sum += std::pow(answers(i, 0) - targets.values(i, 0), 2);
  return sum / double(answers.rows());
}

TEST(NonlinearModels, LearnCurvedClassesAndQuantities) {
  const Matrix rows = uniform_rows(600, 2, 0);
  const Matrix fresh = uniform_rows(500, 2, 1);
  const auto trees = [&](const Targets& targets) {
    return outputs_of(train_forest(rows, targets, {}, {}, {}), fresh);
  };
  const auto kernel = [&](const Targets& targets) {
    return outputs_of(train_kernel_machine(rows, targets, {.n_centres = 200}, {}, {}), fresh);
  };
  EXPECT_GT(share_right(trees(rings(rows)), rings(fresh)), 0.93);
  EXPECT_GT(share_right(kernel(rings(rows)), rings(fresh)), 0.95);
  // The variance is 0.17.
  EXPECT_LT(mean_squared_error(trees(ripples(rows)), ripples(fresh)), 0.003);
  EXPECT_LT(mean_squared_error(kernel(ripples(rows)), ripples(fresh)), 0.001);
}

TEST(BoostedTrees, FindTheLogOddsOfColumnsThatAddUp) {
  const auto log_odds = [](std::span<const double> row) {
    return (row[0] > 0.2 ? 1 : -1) + row[1] - 1;
  };
  const Matrix rows = uniform_rows(4000, 4, 4);
  Random random(Stream(0, "noisy labels"));
  std::vector<int> labels(rows.rows());
  for (Index i = 0; i < rows.rows(); ++i)
    labels[i] = int(random.uniform() * (1 + std::exp(-log_odds(rows.row(i)))) < 1);
  const Forest trees = train_boosted_trees(rows, Targets::of_classes(labels, 2), {}, {}, {});
  trees.check();
  const Matrix fresh = uniform_rows(500, 4, 5);
  const Matrix scores = outputs_of(trees, fresh);
  double squares = 0;
  for (Index i = 0; i < fresh.rows(); ++i)
    squares += std::pow(scores(i, 1) - scores(i, 0) - log_odds(fresh.row(i)), 2);
  // The variance is 1.3.
  EXPECT_LT(squares / double(fresh.rows()), 0.25);
}

TEST(Forest, GivesRowsThatItCannotTellApartTheirShares) {
  const Matrix rows{{0}, {0}, {0}, {0}, {1}};
  const std::vector labels{0, 0, 0, 1, 1};
  const Forest forest =
      train_forest(rows, Targets::of_classes(labels, 2), {.row_share = 1, .floor = 0.1}, {}, {});
  const Matrix logs = outputs_of(forest, rows);
  EXPECT_NEAR(std::exp(logs(0, 0)), 0.75 + 0.05, 1e-6);
  EXPECT_NEAR(std::exp(logs(4, 0)), 0.05, 1e-6);
}

TEST(Forest, KeepsToItsSizeOnAnyNumberOfThreads) {
  const Matrix rows = uniform_rows(400, 3, 2);
  const ForestSettings small{.most_splits = 1000};
  const Forest forest = train_forest(rows, rings(rows), small, {}, {.n_threads = 1});
  EXPECT_LT(forest.splits.rows(), 2000);
  EXPECT_EQ(forest.leaves.rows(), 3);
  EXPECT_EQ(forest.splits, train_forest(rows, rings(rows), small, {}, {.n_threads = 3}).splits);
}

TEST(Forest, RefusesNodesAndInputsThatItDoesNotHave) {
  const Forest sound{2, FloatMatrix(1, 1), {{1, 0.5, 1, -1}, {0, 0.5, -2, -1}}, {{1}, {2}}};
  sound.check();
  EXPECT_EQ(outputs_of(sound, Matrix{{0, 0}, {1, 0}, {0, 1}}), (Matrix{{2}, {1}, {1}}));
  for (const Index field : {0, 2, 3}) {
    for (const float wrong : {2.0F, -3.0F, 0.5F, NAN, field == 0 ? -1.0F : 1.0F}) {
      Forest forged = sound;
      forged.splits(1, field) = wrong;
      EXPECT_THROW(forged.check(), InvalidInput) << field << " " << wrong;
    }
  }
}

TEST(KernelMachine, LeavesOutARowAsRefittingWithoutItsTargetWould) {
  // A row whose target is what the others predict for it has no say in the fit.
  const Matrix rows = uniform_rows(60, 2, 3);
  const KernelSettings settings{.n_centres = 20};
  const FloatMatrix predicted = leave_one_out(rows, ripples(rows), settings, {}, {});
  for (const Index row : {0, 17, 59}) {
    Targets targets = ripples(rows);
    EXPECT_GT(std::abs(targets.values(row, 0) - predicted(row, 0)), 1e-4);
    targets.values(row, 0) = predicted(row, 0);
    const Matrix refitted = outputs_of(train_kernel_machine(rows, targets, settings, {}, {}), rows);
    EXPECT_NEAR(refitted(row, 0), predicted(row, 0), 2e-5);
  }
}

TEST(EvenRanks, OpenAGapBesideACommonValue) {
  Matrix values(1000, 1);
  for (Index i = 600; i < 1000; ++i) values(i, 0) = double(i - 599);
  const Matrix ranks = outputs_of(even_ranks(values), Matrix{{0}, {1}, {200}, {400}});
  // The middle ranks are 0.3, 0.6, 0.8 and 1, and their variance is (1 - 0.6³) / 12.
  const double unit = std::sqrt((1 - std::pow(0.6, 3)) / 12);
  // The values' mean is 80.2 and their deviation 122.6, so the last is clipped.
  const std::array standard{-0.654, -0.646, 0.977, 2.0};
  for (Index i = 0; const double rank : {0.3, 0.6, 0.8, 1.0}) {
    EXPECT_NEAR(ranks(i, 0), ((rank - 0.5) / unit + standard.at(i)) / 2, 0.005);
    ++i;
  }
}

TEST(EvenRanks, KeepAGapBetweenClusters) {
  Matrix values(1000, 1);
  for (Index i = 0; i < 1000; ++i) values(i, 0) = double(i < 500 ? i : 100'000 + i);
  const Matrix ranks = outputs_of(even_ranks(values), Matrix{{400}, {100'600}});
  // Their ranks are 0.2 √12 apart, and their values two deviations.
  EXPECT_NEAR(ranks(1, 0) - ranks(0, 0), (0.2 * std::sqrt(12.0) + 2) / 2, 0.01);
}

}  // namespace
}  // namespace fewsense
