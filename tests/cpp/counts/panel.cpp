#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "counts/assay.hpp"
#include "counts/column_noise.hpp"
#include "fewsense/counts.hpp"

namespace fewsense {
namespace {

using namespace counts;

TEST(Assay, CopiesHaveTheDepthAndTheSpreadsAskedFor) {
  constexpr Index n = 40'000;
  const Matrix row{{5, 400, 400}};
  const FloatMatrix readings =
      Assay(row, ByteMatrix{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, std::vector{0.0, 0.0, 0.5})
          .read(std::vector(n, 1.25), Stream(0, "test"), {});
  std::array<double, 3> means{};
  std::array<double, 3> variances{};
  for (Index j = 0; j < 3; ++j) {
    for (Index i = 0; i < n; ++i) means.at(j) += readings(i, j) / n;
    for (Index i = 0; i < n; ++i) variances.at(j) += std::pow(readings(i, j) - means.at(j), 2) / n;
  }
  EXPECT_NEAR(means[0], 6.25, 0.02);
  EXPECT_NEAR(variances[0], 5 * 0.25 * 0.75, 0.03);
  EXPECT_NEAR(means[1], 500, 0.2);
  EXPECT_NEAR(means[2], 500 * std::exp(0.125), 10);
  EXPECT_NEAR(variances[2] / means[2] / means[2], std::expm1(0.25), 0.03);
}

TEST(ColumnNoise, FindsTheDispersionAndTheSpreadBetweenGroups) {
  constexpr Index n = 6000;
  Random random(Stream(0, "test"));
  Matrix rows(n, 4);
  Examples examples{.rows = rows};
  for (Index i = 0; i < n; ++i) {
    examples.groups.push_back(i % 2);
    const double size = 0.5 + random.uniform();
    rows(i, 0) = random.poisson(size * 5000);
    rows(i, 1) = random.poisson(size * 5);
    rows(i, 2) = random.poisson(size * 5 * random.gamma(4.0) / 4);
    rows(i, 3) = random.poisson(size * 5 * std::exp(0.6 * double(i % 2)));
  }
  const ColumnNoise noise(examples, check_counts(examples, {}), 0, {});
  EXPECT_NEAR(noise.dispersions[1], 0, 0.01);
  EXPECT_NEAR(noise.dispersions[2], 0.25, 0.03);
  EXPECT_NEAR(noise.spreads()[2], 0, 0.05);
  EXPECT_NEAR(noise.spreads()[3], 0.6, 0.15);
}

TEST(Panel, HasTheMarkersThatItsBudgetBuys) {
  constexpr Index n = 300;
  Random random(Stream(1, "test"));
  Matrix rows(n, 12);
  Examples examples{.rows = rows};
  for (Index i = 0; i < n; ++i) {
    examples.labels.push_back(int(i % 3));
    // Each class has a strong marker among the first three columns, and a weaker among the next.
    for (Index j = 0; j < 12; ++j) {
      rows(i, j) = random.poisson(j == i % 3 ? 12.0 : j == 3 + i % 3 ? 6.0 : 1.0);
    }
  }
  CountClassifierOptions options;
  options.n_masks = 3;
  options.limits = {.max_columns_per_mask = 1, .costs = std::vector(12, 1.0), .budget = 4};
  options.limits.costs[1] = 5;
  const Design design = design_count_classifier(examples, options);
  std::vector<int> uses(12);
  for (Index i = 0; i < 3; ++i) {
    for (Index j = 0; j < 12; ++j) uses[j] += design.measurements.masks(i, j);
  }
  EXPECT_EQ(uses, (std::vector{1, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0}));
  EXPECT_EQ(design.summary.counts.cost, 3);
  EXPECT_EQ(design.summary.search, "forward selection");
}

}  // namespace
}  // namespace fewsense
