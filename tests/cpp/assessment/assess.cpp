#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "assessment/baselines.hpp"
#include "catalog/tasks.hpp"
#include "fewsense/error.hpp"
#include "fewsense/evaluation.hpp"
#include "fewsense/recipes.hpp"
#include "kernels/random.hpp"

namespace fewsense {
namespace {

/// Two classes whose means are two deviations apart in each of the first three columns.
struct TwoClasses {
  explicit TwoClasses(Index n_rows, std::uint64_t seed = 0) : rows(n_rows, 20) {
    Random random(Stream(seed, "two classes"));
    for (Index row = 0; row < n_rows; ++row) {
      labels.push_back(int(row % 2));
      for (Index j = 0; j < rows.cols(); ++j) {
        rows(row, j) = random.normal() + (j < 3 ? 2.0 * labels.back() : 0);
      }
    }
  }
  Examples examples() const { return {.rows = rows, .labels = labels}; }
  static double best_accuracy(double n_sensors) {
    return 1 - std::erfc(std::sqrt(n_sensors) / std::numbers::sqrt2) / 2;
  }

  Matrix rows;
  std::vector<int> labels;
};

Recipe linear_sensors(const std::string& options) {
  return {"sensor_classifier", R"({"decoder": "linear", )" + options + "}"};
}

TEST(Assess, FindsTheKnownAccuracyBesideItsBaselines) {
  const TwoClasses data(1000);
  const Measurements useless{Measurements::Kind::sensors, 20, {10, 11, 12, 13}};
  const Assessment found =
      assess(linear_sensors(R"("n_sensors": 2)"), data.examples(), {.existing = useless});
  EXPECT_NEAR(found.designed.value, TwoClasses::best_accuracy(2), 0.025);
  EXPECT_NEAR(found.everything->value, TwoClasses::best_accuracy(3), 0.025);
  EXPECT_NEAR(found.existing->value, 0.5, 0.06);
  EXPECT_LT(found.random->high, found.designed.low);
  EXPECT_EQ(found.basis, "800 held-out rows in 4 splits");
  EXPECT_EQ(found.everything->count, 20);
  EXPECT_EQ(found.existing->count, 4);
}

TEST(Assess, ItsIntervalCoversTheAccuracyOnFreshRows) {
  constexpr int n_trials = 40;
  const TwoClasses fresh(5000, n_trials);
  int covered = 0;
  for (int trial = 0; trial < n_trials; ++trial) {
    const TwoClasses data(60, trial);
    Design design = fit(linear_sensors(R"("n_sensors": 2)"), data.examples());
    const Scores claimed = assess(design, data.examples()).designed;
    const double truth = evaluate(design, fresh.examples()).value;
    covered += int(claimed.low <= truth && truth <= claimed.high);
  }
  EXPECT_GE(covered, 35);  // 38 are expected, and fewer than 35 once in 70 seeds.
}

TEST(Assess, BaselinesCopeWithLimits) {
  const TwoClasses data(100);
  const Assessment found = assess(
      linear_sensors(R"("budget": 2, "exclude": [0], "include": [5], "costs": [1, 1, 1, 1, 1, 1, 1,
                        1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1])"),
      data.examples());
  EXPECT_EQ(found.random->count, 2);
  EXPECT_EQ(found.everything->count, 19);
  EXPECT_TRUE(found.remarks.empty());
}

TEST(Assess, TakesTypedOptions) {
  const TwoClasses data(60);
  SensorClassifierOptions options;
  options.n_sensors = 2;
  options.decoder = SensorClassifierOptions::DecoderKind::linear;
  EXPECT_EQ(assess(sensor_classifier_recipe(options), data.examples()).to_json(),
            assess(linear_sensors(R"("n_sensors": 2)"), data.examples()).to_json());
  for (const Recipe& recipe :
       {sensor_regressor_recipe({}), sensor_reconstructor_recipe({}), count_classifier_recipe({}),
        count_topics_recipe({}), spectrum_classifier_recipe({}), spectrum_unmixer_recipe({}),
        projection_classifier_recipe({}), projection_reconstructor_recipe({}),
        sensor_cascade_recipe({}, {}), spectrum_cascade_recipe({}, {})}) {
    const Record given = Record::parse(recipe.options);
    const std::vector<std::string> keys = given.keys();
    for (const OptionSpec& option : find_task(fixed_recipe(recipe).task).options) {
      EXPECT_EQ(std::ranges::count(keys, option.name), 1) << recipe.task << option.name;
    }
  }
}

TEST(Assess, LeavesOutRowsWithNoLabel) {
  TwoClasses data(100);
  std::fill_n(data.labels.begin(), 10, no_label);
  Design design = fit(linear_sensors(R"("n_sensors": 2)"), data.examples());
  EXPECT_TRUE(design.warnings.at(0).starts_with("10 of the 100 rows have no label"));
  EXPECT_EQ(evaluate(design, data.examples()).n_rows, 90);
  const Assessment found = assess(design, data.examples());
  EXPECT_EQ(found.designed.n_rows, 90);
  EXPECT_EQ(found.remarks.at(0), design.warnings[0]);
}

TEST(Assess, IsKeptInTheDesignFile) {
  const TwoClasses data(60);
  Design design = fit(linear_sensors(R"("n_sensors": 2)"), data.examples());
  const std::string json = assess(design, data.examples()).to_json();
  EXPECT_EQ(design_from_json(design.to_json()).notes.at("assessment"), json);
}

TEST(Curves, FindTheSmallestDesignThatMeetsATarget) {
  const TwoClasses data(2000);
  CurveOptions options;
  options.target = (TwoClasses::best_accuracy(2) + TwoClasses::best_accuracy(3)) / 2;
  const Curve curve = curves(linear_sensors(R"("n_sensors": 8)"), data.examples(), options).at(0);
  EXPECT_EQ(curve.smallest, 3);
  for (const CurvePoint& point : curve.series.at("designed")) {
    EXPECT_NEAR(point.value, TwoClasses::best_accuracy(std::min(point.x, 3.0)), 0.03);
  }
  for (const char* baseline : {"published", "random", "everything"}) {
    EXPECT_TRUE(curve.series.contains(baseline));
  }
}

TEST(Curves, ShowWhatNoiseAFailureAndOtherRowsDo) {
  const TwoClasses data(2000);
  CurveOptions options;
  options.against = {Against::noise, Against::failure, Against::resamples, Against::rows};
  options.values = {0, 1};
  const auto traced = curves(linear_sensors(R"("n_sensors": 3)"), data.examples(), options);
  // Each column's spread is the root of 2, so that much noise leaves a third of the information.
  EXPECT_NEAR(traced[0].series.at("designed").at(1).value, TwoClasses::best_accuracy(1), 0.04);
  const auto& failures = traced[1].series.at("designed");
  ASSERT_EQ(failures.size(), 4);
  for (const int dead : {1, 2, 3}) {
    EXPECT_NEAR(failures[dead].value, TwoClasses::best_accuracy(2), 0.025);
  }
  for (Index j = 0; j < 20; ++j) EXPECT_EQ(traced[2].chosen(0, j), j < 3 ? 1 : 0);
  EXPECT_EQ(traced[3].series.at("designed").front().x, 100);
  EXPECT_EQ(traced[3].series.at("designed").back().x, 1600);
}

TEST(Curves, DoNotDependOnThreadsOrOnWhereJobsRun) {
  const TwoClasses data(80);
  const Recipe recipe = linear_sensors(R"("n_sensors": 2)");
  CurveOptions options;
  options.values = {1, 3};
  const auto traced = [&](int n_threads) {
    return curves(recipe, data.examples(), options, {.n_threads = n_threads}).at(0).to_json();
  };
  const std::string alone = traced(1);
  EXPECT_EQ(traced(8), alone);
  options.runner = [&](const std::vector<std::string>& jobs) {
    std::vector<std::string> results(jobs.size());
    for (auto i = jobs.size(); i-- > 0;) results[i] = run_job(jobs[i], data.examples());
    return results;
  };
  EXPECT_EQ(traced(1), alone);
}

TEST(Curves, SkipSizesThatTheLimitsRuleOutAndRefuseNonsense) {
  const TwoClasses data(60);
  const Recipe recipe = linear_sensors(R"("n_sensors": 4, "include": [7, 8])");
  CurveOptions options;
  options.values = {1, 4};
  const Curve curve = curves(recipe, data.examples(), options).at(0);
  EXPECT_EQ(curve.series.at("designed").size(), 1);
  EXPECT_FALSE(curve.remarks.empty());
  for (const double value : {0.0, 2.5, std::nan("")}) {
    options.values = {value};
    EXPECT_THROW(curves(recipe, data.examples(), options), InvalidInput);
  }
  options = {{}, {Against::photons}};
  EXPECT_THROW(curves(recipe, data.examples(), options), InvalidInput);
}

TEST(Explain, FindsTheModeAndTheDistanceThatPartTheClasses) {
  const TwoClasses data(2000);
  const Design design = fit(linear_sensors(R"("n_sensors": 3)"), data.examples());
  const Explanation why = explain(design, data.examples());
  EXPECT_NEAR(why.singular_values.at(0), std::sqrt(4 * 2000), 4);
  EXPECT_NEAR(why.explained.at(0), 4.0 / 23, 0.015);
  EXPECT_NEAR(why.explained.back(), 1, 1e-4);
  EXPECT_NEAR(why.modes(0, 1), 1 / std::sqrt(3), 0.05);
  ASSERT_EQ(why.centroids.cols(), 1);
  EXPECT_NEAR(std::abs(why.centroids(0, 0) - why.centroids(1, 0)), 2 * std::sqrt(3), 0.2);
}

}  // namespace
}  // namespace fewsense
