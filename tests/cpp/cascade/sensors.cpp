#include <gtest/gtest.h>

#include <cmath>

#include "cascade/sensor_stopping.hpp"
#include "core/linalg.hpp"
#include "fewsense/error.hpp"
#include "fewsense/sensor_cascade.hpp"

namespace fewsense::cascade {
namespace {

TEST(Belief, ConditionsAsTheClosedFormDoes) {
  constexpr Index size = 8;
  Random random(Stream(0, "belief"));
  Matrix roots(size, 2 * size);
  for (double& value : roots) value = random.normal();
  const FloatMatrix covariance(product({}, roots, transpose(roots)).view());
  const ClassGaussians model{Matrix(1, size, 1), {covariance}, {0}, size};
  std::vector<double> memory(Belief::size(model));
  Belief belief(model, memory);
  belief.start();

  const std::vector<Index> order = {5, 0, 7, 2, 3, 6};
  Matrix seen(6, 6);
  Matrix weights(6, 1);
  for (Index i = 0; i < 6; ++i) {
    weights(i, 0) = random.normal();
    belief.observe(order[i], 1 + weights(i, 0));
    for (Index j = 0; j < 6; ++j) seen(i, j) = covariance(order[i], order[j]);
  }
  ASSERT_TRUE(cholesky(seen));
  solve_cholesky(seen, weights);
  std::vector<double> found(size);
  belief.expect(found);
  for (Index sensor = 0; sensor < size; ++sensor) {
    double expected = 1;
    for (Index i = 0; i < 6; ++i) expected += covariance(sensor, order[i]) * weights(i, 0);
    EXPECT_NEAR(found[sensor], expected, 1e-9);
  }
}

TEST(Belief, ExpectsNothingOfACopyOfWhatWasRead) {
  const FloatMatrix covariance = {{1, 0.9999F, 0}, {0.9999F, 1, 0}, {0, 0, 1}};
  const ClassGaussians model{{{-1, -1, -0.5}, {1, 1, 0.5}}, {covariance}, {0, 0}, 3};
  std::vector<double> memory(Belief::size(model));
  Belief belief(model, memory);
  belief.start();
  EXPECT_NEAR(belief.promise()[1], 1, 1e-9);
  belief.observe(0, 0);
  EXPECT_NEAR(belief.promise()[1], 0, 1e-3);
  EXPECT_NEAR(belief.promise()[2], 0.25, 1e-9);
}

/// Half the rows are sure and right after one step. The others are right only after a second.
std::vector<Trace> easy_and_hard_rows() {
  std::vector<Trace> traces;
  for (int row = 0; row < 1000; ++row) {
    const bool easy = row % 2 == 0;
    const Trace::Point first =
        easy ? Trace::Point{{0.99, 0.01, 1}, 1, 0, 1} : Trace::Point{{0.6, 0.4, 1}, 1, 1, 0};
    traces.push_back(
        {.points = {first, {{0.99, 0, 0}, 2, 0, 1}}, .fixed_credit = 1, .part = row / 100});
  }
  return traces;
}

TEST(Stopping, IsTheCheapestThatMeetsTheAim) {
  const std::vector<Trace> traces = easy_and_hard_rows();
  EXPECT_EQ(choose_stopping(traces, {}, {}).score.mean_cost, 1.5);
  EXPECT_EQ(choose_stopping(traces, {.error_rate = 0.02}, {}).score.mean_cost, 1.5);
  EXPECT_EQ(choose_stopping(traces, {.error_rate = 0.6}, {}).score.mean_cost, 1);
}

TEST(Stopping, CountsEachPartUnderTheRuleThatTheOthersChoose) {
  // Every mistake at the first step lies in one part, so the others would stop there.
  std::vector<Trace> traces = easy_and_hard_rows();
  for (Trace& trace : traces) {
    if (trace.part > 0) trace.points[0] = {trace.points[0].standing, 1, 0, 1};
  }
  for (const CascadeOptions& options : {CascadeOptions{}, {.error_rate = 0.02}}) {
    const Stopping stopping = choose_stopping(traces, options, {});
    EXPECT_FALSE(stopping.rule.stops(traces[1].points[0].standing));
    EXPECT_DOUBLE_EQ(stopping.score.error_rate, 0.05);
    EXPECT_DOUBLE_EQ(stopping.score.mean_cost, 0.1 * 1 + 0.9 * 1.5);
    EXPECT_EQ(stopping.score.unsure_rate, 0);
  }
}

TEST(Stopping, RefusesARateThatTheRowsAreTooFewToConfirm) {
  // A cascade that errs once in 1,000 has more than a third of a chance of no error in these rows.
  EXPECT_THROW(choose_stopping(easy_and_hard_rows(), {.error_rate = 1e-3}, {}), InvalidInput);
}

TEST(Stopping, CountsRowsThatErrTogetherAsFewer) {
  // One subject of 50 is always misread, and 2% is what the probabilities foretell.
  std::vector<Trace> traces;
  for (int row = 0; row < 1000; ++row) {
    traces.push_back({.points = {{{0.98, 0, 0}, 1, int(row < 20), 1}}, .part = row / 100});
  }
  EXPECT_NO_THROW(choose_stopping(traces, {.error_rate = 0.04}, {}));
  for (int row = 0; row < 1000; ++row) traces[row].subject = row / 20;
  EXPECT_THROW(choose_stopping(traces, {.error_rate = 0.04}, {}), InvalidInput);
}

TEST(SensorCascade, RefusesAModelWhosePartsDoNotFit) {
  Matrix rows(24, 3);
  Examples examples{.rows = rows};
  Random random(Stream(0, "rows"));
  for (Index i = 0; i < rows.size(); ++i) rows.data()[i] = random.normal() + double(i / 3 % 2);
  for (int row = 0; row < 24; ++row) examples.labels.push_back(row % 2);
  const Design design = design_sensor_cascade(examples, {}, {});
  const Record whole = design.decoder->write();
  EXPECT_NO_THROW(SensorCascade::read(whole)->check(design));

  const std::vector<void (*)(SensorModel&)> faults = {
      [](SensorModel& model) { model.stages[0].sensors[0] = 3; },
      [](SensorModel& model) { model.stages.pop_back(); },
      [](SensorModel& model) { model.stages[0].cost = NAN; },
      [](SensorModel& model) { model.columns[0] = 99; },
      [](SensorModel& model) { model.scale.pop_back(); },
      [](SensorModel& model) { model.blend.offsets.clear(); },
      [](SensorModel& model) { model.blend.network_weight = NAN; },
      [](SensorModel& model) { model.gaussians.depth = 1'000'000'000; },
      [](SensorModel& model) { model.gaussians.covariances[1] = {}; },
      [](SensorModel& model) { model.network.layers.pop_back(); }};
  for (const auto damage : faults) {
    auto model = whole.as<SensorModel>();
    damage(model);
    Record damaged = Record::of(model);
    damaged.set("fixed", Record::parse(whole.at("fixed").dump()));
    EXPECT_THROW(SensorCascade::read(damaged)->check(design), InvalidInput);
  }
}

}  // namespace
}  // namespace fewsense::cascade
