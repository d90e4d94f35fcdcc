#pragma once

#include "fewsense/cascade.hpp"
#include "fewsense/sensors.hpp"

namespace fewsense {

/// The task "sensor_cascade". It has the sensors of the fixed design that `fixed` describes, at
/// most 1,024, and for each sample reads next those that promise the most information for their
/// cost. The whole design is repeated without some of the rows, which then set when it stops. If
/// they find the fixed design that `max_cost` buys to be better, the cascade has only its sensors.
Design design_sensor_cascade(const Examples& examples, const SensorClassifierOptions& fixed,
                             const CascadeOptions& options, const Context& context = {});

/// The task "sensor_regressor_cascade": the same for `examples.targets`. It reads until its
/// standard deviations are within `max_deviation` or, without one, until it is as exact as the
/// fixed design.
Design design_sensor_regressor_cascade(const Examples& examples,
                                       const SensorRegressorOptions& fixed,
                                       const CascadeOptions& options, const Context& context = {});

}  // namespace fewsense
