#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "fewsense/error.hpp"
#include "fewsense/sensors.hpp"
#include "pipeline/pipeline.hpp"
#include "sensors/gaussian.hpp"

namespace fewsense::sensors {
namespace {

/// Columns that follow an angle, with a class and a target that depend on it.
struct Circle {
  explicit Circle(Index n_columns) : cells(150, n_columns) {
    Random random(Stream(0, "circle"));
    examples.targets = Matrix(cells.rows(), 1);
    for (Index i = 0; i < cells.rows(); ++i) {
      const double angle = 6.283 * random.uniform();
      for (Index j = 0; j < n_columns; ++j) {
        cells(i, j) = std::exp(std::cos(angle - 0.7 * double(j))) + 0.01 * random.normal();
      }
      examples.labels.push_back(int(angle / 2.1));
      examples.targets(i, 0) = std::sin(3 * angle);
    }
    examples.rows = cells;
  }

  std::vector<Design> designs(std::optional<Index> n_sensors) const {
    SensorClassifierOptions classifier;
    SensorRegressorOptions regressor;
    SensorReconstructorOptions reconstructor;
    classifier.n_sensors = regressor.n_sensors = reconstructor.n_sensors = n_sensors;
    return {design_sensor_classifier(examples, classifier),
            design_sensor_regressor(examples, regressor),
            design_sensor_reconstructor(examples, reconstructor)};
  }

  Matrix cells;
  Examples examples;
};

TEST(SensorDecoders, OneReadingAtATimeAgreesWithBlocks) {
  const Circle circle(300);
  for (const std::optional<Index> n_sensors : {std::optional<Index>(3), std::optional<Index>()}) {
    for (const Design& design : circle.designs(n_sensors)) {
      const Decoder& decoder = *design.decoder;
      Matrix readings = design.measure(circle.cells);
      readings(1, 0) = NAN;
      const Answers answers = design.decode(readings, {}, decoder.gives_deviations());
      std::vector<double> values(decoder.n_outputs());
      std::vector<double> deviations(answers.deviations.cols());
      std::vector<double> workspace(decoder.workspace_size());
      for (Index row = 0; row < 3; ++row) {
        decoder.decode_one(readings.row(row), values, deviations, workspace);
        EXPECT_NEAR(values.back(), answers.values.row(row).back(), 1e-6) << design.recipe.task;
        if (deviations.empty()) continue;
        EXPECT_NEAR(deviations[0], answers.deviations(row, 0), 1e-6) << design.recipe.task;
      }
    }
  }
}

TEST(SensorDecoders, PartsThatDoNotFitAreRefused) {
  const auto stages_of = [](const Design& design) { return design.decoder->write().as<Stages>(); };
  const std::vector<Design> few = Circle(20).designs(3);
  Stages short_scale = stages_of(few[0]);
  std::get<Standardiser>(short_scale.transforms[0].stage).scale.pop_back();
  EXPECT_THROW(Pipeline{short_scale}, InvalidInput);

  for (Index part = 0; part < 4; ++part) {
    Stages damaged = stages_of(few[2]);
    auto& model = std::get<RadialBasis>(damaged.models[0].stage);
    ASSERT_FALSE(model.centres.empty());
    const std::array parts{&model.metric, &model.centres, &model.weights,
                           &damaged.values->patterns};
    *parts[part] = Matrix(parts[part]->rows(), parts[part]->cols() + 1);
    EXPECT_THROW(Pipeline{damaged}, InvalidInput);
  }

  Stages reduced = stages_of(Circle(20).designs({})[2]);
  reduced.values->read.outputs[3] = 20;
  EXPECT_THROW(Pipeline{reduced}, InvalidInput);
}

TEST(SensorObjectives, RemovingAndPredictedGainsAgreeWithStartingAfresh) {
  const Circle circle(12);
  SensorOptions options;
  options.n_sensors = 3;
  options.column_groups = {{1, 5, 6}};
  const Context context;
  Problem problem(circle.examples, options, Units::own, context);
  problem.targets = circle.examples.targets;
  const Pool pool = pool_of(problem, problem.rules.allowed);
  const auto check = [](auto winding) {
    auto direct = winding;
    for (const Index device : {2, 0, 7, 4, 9}) winding.add(device);
    for (const Index device : {0, 2, 4}) winding.remove(device);
    for (const Index device : {9, 7}) direct.add(device);
    EXPECT_NEAR(winding.value(), direct.value(), 1e-10);
    for (const Index device : {0, 3}) {
      const double expected = winding.value() + winding.gains({&device, 1})[0];
      winding.add(device);
      EXPECT_NEAR(winding.value(), expected, 1e-10);
    }
  };
  check(ExplainedVariance(pool, 0.01));
  check(ClassSeparation(pool, ClassMeans(pool), 0.01));
}

}  // namespace
}  // namespace fewsense::sensors
