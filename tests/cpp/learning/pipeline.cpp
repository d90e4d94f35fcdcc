#include "pipeline/pipeline.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "fewsense/error.hpp"
#include "fewsense/projections.hpp"

namespace fewsense {
namespace {

TEST(Pipeline, RefusesStagesThatDoNotFit) {
  Matrix rows(20, 4);
  Random random(Stream(0, "rows"));
  for (double& value : rows) value = random.normal();
  const Record whole =
      design_projection_reconstructor({.rows = rows}, {.n_projections = 2}).decoder->write();
  EXPECT_EQ(Pipeline::read(whole)->n_outputs(), 4);

  const std::vector<void (*)(Stages&)> faults = {
      [](Stages& stages) { stages.limits->high.pop_back(); },
      [](Stages& stages) { stages.transforms.clear(); },
      [](Stages& stages) { stages.transforms.push_back({LogCounts{3}}); },
      [](Stages& stages) { stages.imputer.reset(); },
      [](Stages& stages) { stages.imputer->precision = {}; },
      [](Stages& stages) { stages.imputer->predictors.emplace_back(); },
      [](Stages& stages) { stages.features.push_back({Network{}}); },
      [](Stages& stages) { stages.models.push_back({Linear{{{1.0}, {NAN}}, {0.0}}}); },
      [](Stages& stages) { stages.probabilities.emplace(); },
      [](Stages& stages) { stages.values->deviations.clear(); },
      [](Stages& stages) { stages.values->read = {{0, 4}, {1, 1}, {0, 0}}; }};
  for (const auto damage : faults) {
    auto stages = whole.as<Stages>();
    damage(stages);
    EXPECT_THROW(Pipeline{stages}, InvalidInput);
  }
}

TEST(Imputer, CompletesWithTheConditionalMeanAndAboutItsVariance) {
  // Unit variances and a correlation of 0.8.
  const Imputer imputer{{1, 2}, {{1 / 0.36, -0.8 / 0.36}, {-0.8 / 0.36, 1 / 0.36}}};
  Matrix completions(n_completions, 2);
  std::vector<double> workspace(imputer.workspace_size());
  imputer.complete(std::array<double, 2>{3, NAN}, completions, workspace);
  double mean = 0;
  double variance = 0;
  for (Index draw = 0; draw < n_completions; ++draw) {
    EXPECT_EQ(completions(draw, 0), 3);
    mean += completions(draw, 1) / n_completions;
    variance += std::pow(completions(draw, 1) - 3.6, 2) / n_completions;
  }
  EXPECT_NEAR(mean, 2 + 0.8 * (3 - 1), 1e-12);
  EXPECT_NEAR(variance, 0.36, 0.15);
}

TEST(NormalScores, RiseAndUndoAnyRisingMap) {
  Matrix normals(2000, 1);
  Random random(Stream(0, "scores"));
  for (double& value : normals) value = random.normal();
  std::ranges::sort(normals);
  Matrix skewed = normals;
  for (double& value : skewed) value = std::exp(2 * value);
  const Matrix scores = outputs_of(NormalScores::fit(skewed), skewed);
  EXPECT_TRUE(std::ranges::is_sorted(scores));
  for (Index i = 100; i < 1900; ++i) EXPECT_NEAR(scores(i, 0), normals(i, 0), 0.15);
}

}  // namespace
}  // namespace fewsense
