#pragma once

#include "fewsense/cascade.hpp"
#include "fewsense/sensors.hpp"

namespace fewsense {

/// The task "sensor_cascade". It has the sensors of the fixed design that `fixed` describes, at
/// most 1,024, and for each sample reads next those that promise the most information for their
/// cost. The whole design is repeated without some of the rows, which then set when it stops.
Design design_sensor_cascade(const Examples& examples, const SensorClassifierOptions& fixed,
                             const CascadeOptions& options, const Context& context = {});

}  // namespace fewsense
