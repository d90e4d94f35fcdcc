#include <gtest/gtest.h>

#include <cmath>

#include "cascade/sensor_training.hpp"
#include "core/linalg.hpp"
#include "fewsense/error.hpp"
#include "fewsense/sensor_cascade.hpp"

namespace fewsense::cascade {
namespace {

TEST(GaussianPosterior, ConditionsAsTheClosedFormDoes) {
  constexpr Index size = 11;
  Random random(Stream(0, "belief"));
  Matrix roots(size, 2 * size);
  for (double& value : roots) value = random.normal();
  const FloatMatrix covariance(product({}, roots, transpose(roots)).view());
  const ClassGaussians model{Matrix(1, size, 1), {covariance}, {0}, size};
  std::vector<double> memory(GaussianPosterior::size(model));
  GaussianPosterior posterior(model, memory);
  posterior.start();

  const std::vector<Index> order = {5, 0, 10, 2, 3, 6};
  Matrix seen(6, 6);
  Matrix weights(6, 1);
  for (Index i = 0; i < 6; ++i) {
    weights(i, 0) = random.normal();
    posterior.observe(order[i], 1 + weights(i, 0));
    for (Index j = 0; j < 6; ++j) seen(i, j) = covariance(order[i], order[j]);
  }
  ASSERT_TRUE(cholesky(seen));
  solve_cholesky(seen, weights);
  std::vector<double> found(size);
  posterior.expect(found);
  for (Index sensor = 0; sensor < size; ++sensor) {
    double expected = 1;
    for (Index i = 0; i < 6; ++i) expected += covariance(sensor, order[i]) * weights(i, 0);
    EXPECT_NEAR(found[sensor], expected, 1e-9);
  }
}

TEST(GaussianPosterior, ExpectsNothingOfACopyOfWhatWasRead) {
  const FloatMatrix covariance = {{1, 0.9999F, 0}, {0.9999F, 1, 0}, {0, 0, 1}};
  const ClassGaussians model{{{-1, -1, -0.5}, {1, 1, 0.5}}, {covariance}, {0, 0}, 3};
  std::vector<double> memory(GaussianPosterior::size(model));
  GaussianPosterior posterior(model, memory);
  posterior.start();
  std::vector<double> ratios(3);
  posterior.signal_to_noise(posterior.probabilities(), ratios);
  EXPECT_NEAR(ratios[1], 1, 1e-9);
  posterior.observe(0, 0);
  posterior.signal_to_noise(posterior.probabilities(), ratios);
  EXPECT_NEAR(ratios[1], 0, 1e-3);
  EXPECT_NEAR(ratios[2], 0.25, 1e-9);
}

/// Three classes of two latent classes each, and three levels.
LatentClasses random_latent_classes(Index n_sensors) {
  Random random(Stream(0, "latent").at(n_sensors));
  LatentClasses model{Matrix(n_sensors, 2),
                      {0, 0, 1, 1, 2, 2},
                      {0.1, 0.2, 0.3, 0.1, 0.15, 0.15},
                      ByteMatrix(6, 3 * n_sensors)};
  for (Index sensor = 0; sensor < n_sensors; ++sensor) {
    model.cuts(sensor, 1) = 1;
    for (Index k = 0; k < 6; ++k) {
      const Index low = 20 + random.below(100);
      const Index middle = 20 + random.below(100);
      model.levels(k, sensor) = std::uint8_t(low);
      model.levels(k, n_sensors + sensor) = std::uint8_t(middle);
      model.levels(k, 2 * n_sensors + sensor) = std::uint8_t(255 - low - middle);
    }
  }
  return model;
}

TEST(LatentPosterior, GivesTheInformationThatEnumerationDoes) {
  // Narrower than a vector, than a strip of them, and wider than both.
  for (const Index n_sensors : {2, 7, 31}) {
    const LatentClasses model = random_latent_classes(n_sensors);
    std::vector<double> memory(LatentPosterior::size(model, 3));
    LatentPosterior posterior(model, 3, memory);
    posterior.start();
    posterior.observe(0, 0.5);
    const auto found = posterior.information(posterior.probabilities());
    for (Index sensor = 1; sensor < n_sensors; ++sensor) {
      Matrix joint(3, 3);
      std::vector<double> by_class(3);
      std::vector<double> by_level(3);
      double total = 0;
      for (Index k = 0; k < 6; ++k) {
        for (Index level = 0; level < 3; ++level) {
          const double mass = model.priors[k] * model.levels(k, n_sensors) *
                              model.levels(k, level * n_sensors + sensor);
          for (double* sum : {&joint(k / 2, level), &by_class[k / 2], &by_level[level], &total}) {
            *sum += mass;
          }
        }
      }
      double expected = 0;
      for (Index i = 0; i < 9; ++i) {
        const double mass = joint(i / 3, i % 3);
        expected += mass / total * std::log(mass * total / by_class[i / 3] / by_level[i % 3]);
      }
      EXPECT_NEAR(found[sensor], expected, 1e-6);
      EXPECT_NEAR(posterior.probabilities()[1], by_class[1] / total, 1e-12);
    }
  }
}

TEST(LatentClasses, LearnThatOneReadingSaysWhichOtherMatters) {
  // The class is column 1 if column 0 is set, and otherwise column 2.
  Random random(Stream(0, "switch"));
  Matrix rows(400, 3);
  for (double& cell : rows) cell = double(random.below(2));
  std::vector<int> labels(rows.rows());
  for (Index i = 0; i < rows.rows(); ++i) labels[i] = int(rows(i, rows(i, 0) > 0 ? 1 : 2));
  const LatentClasses model = LatentClasses::fit(rows, labels, 2, {});
  std::vector<double> memory(LatentPosterior::size(model, 2));
  LatentPosterior posterior(model, 2, memory);
  for (const Index telling : {1, 2}) {
    posterior.start();
    posterior.observe(0, telling == 1 ? 1 : 0);
    const auto nats = posterior.information(posterior.probabilities());
    EXPECT_GT(nats[telling], 0.35);
    EXPECT_LT(nats[3 - telling], 0.05);
  }
}

TEST(Strata, AreEvenAndKeepEqualTargetsTogether) {
  Matrix targets(320, 1);
  for (Index i = 0; i < 320; ++i) targets(i, 0) = double(i * 7 % 320);
  std::vector<int> strata = strata_of(targets);
  for (Index i = 0; i < 320; ++i) EXPECT_EQ(strata[i], i * 7 % 320 / 20);
  for (double& target : targets) target = double(target >= 100);
  strata = strata_of(targets);
  for (Index i = 0; i < 320; ++i) EXPECT_EQ(strata[i], int(targets(i, 0)));
}

TEST(SensorCascade, RefusesAModelWhosePartsDoNotFit) {
  Matrix rows(24, 3);
  Examples examples{.rows = rows};
  Random random(Stream(0, "rows"));
  for (Index i = 0; i < rows.size(); ++i) rows.data()[i] = random.normal() + double(i / 3 % 2);
  for (int row = 0; row < 24; ++row) examples.labels.push_back(row % 2);
  const Design design = design_sensor_cascade(examples, SensorClassifierOptions{}, {});
  const auto& cascade = dynamic_cast<const SensorCascade&>(*design.decoder);
  SensorModel whole = cascade.model();
  whole.policy.latent_classes = LatentClasses::fit(rows, examples.labels, 2, {});
  EXPECT_NO_THROW(SensorCascade(whole, cascade.fixed()).check(design));

  const std::vector<void (*)(SensorModel&)> faults = {
      [](SensorModel& model) { model.columns[0] = 99; },
      [](SensorModel& model) { model.policy.bundles[0].sensors[0] = 3; },
      [](SensorModel& model) { model.policy.bundles.pop_back(); },
      [](SensorModel& model) { model.policy.bundles[0].cost = NAN; },
      [](SensorModel& model) { model.policy.standardiser.scale.pop_back(); },
      [](SensorModel& model) { model.policy.gaussians.depth = 1'000'000'000; },
      [](SensorModel& model) { model.policy.gaussians.covariances[1] = {}; },
      [](SensorModel& model) { model.policy.latent_classes->labels.back() = 2; },
      [](SensorModel& model) { model.policy.latent_classes->levels(0, 0) = 0; },
      [](SensorModel& model) { model.policy.latent_classes->cuts = Matrix(3, 1); },
      [](SensorModel& model) { model.calibrations.clear(); },
      [](SensorModel& model) { model.calibrations[0].offsets.clear(); },
      [](SensorModel& model) { model.calibrations[0].weights[0] = NAN; },
      [](SensorModel& model) { model.targets = {{0, 0}, {1, 1}}; },
      [](SensorModel& model) { model.network.layers.pop_back(); }};
  for (const auto damage : faults) {
    SensorModel model = whole;
    damage(model);
    EXPECT_THROW(SensorCascade(model, cascade.fixed()).check(design), InvalidInput);
  }
}

}  // namespace
}  // namespace fewsense::cascade
