#include <gtest/gtest.h>

#include <algorithm>

#include "fewsense/error.hpp"
#include "fewsense/sensors.hpp"
#include "kernels/random.hpp"

namespace fewsense {
namespace {

/// The answer is a sum of factors. Columns 0 to 2 read one strong factor, 3 to 5 another, and the
/// rest a weak one each.
TEST(SurvivingLosses, EachVitalSensorGetsItsSpares) {
  Random random(Stream(0, "factors"));
  Matrix cells(1000, 12);
  Examples quantities{.rows = cells, .targets = Matrix(cells.rows(), 1)};
  Examples classes{.rows = cells};
  for (Index i = 0; i < cells.rows(); ++i) {
    double factor = 0;
    for (Index j = 0; j < cells.cols(); ++j) {
      if (j >= 6 || j % 3 == 0) {
        factor = (j < 6 ? 3 : 1) * random.normal();
        quantities.targets(i, 0) += factor;
      }
      cells(i, j) = factor + 0.1 * random.normal();
    }
    classes.labels.push_back(int(quantities.targets(i, 0) > 0));
  }
  const auto n_reading = [](const Design& design, Index strong) {
    return std::ranges::count(design.measurements.sensors, strong, [](Index j) { return j / 3; });
  };
  SensorClassifierOptions classifier;
  SensorRegressorOptions regressor;
  for (const Index survive : {0, 1, 2}) {
    classifier.survive = regressor.survive = survive;
    classifier.n_sensors = regressor.n_sensors = 2 + 2 * survive;
    for (const Design& design : {design_sensor_classifier(classes, classifier),
                                 design_sensor_regressor(quantities, regressor)}) {
      EXPECT_EQ(n_reading(design, 0), 1 + survive);
      EXPECT_EQ(n_reading(design, 1), 1 + survive);
    }
  }
  regressor.survive = 6;
  EXPECT_THROW(design_sensor_regressor(quantities, regressor), InvalidInput);
}

}  // namespace
}  // namespace fewsense
