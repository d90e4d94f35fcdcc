#pragma once

#include "fewsense/design.hpp"

namespace fewsense::cascade {

/// `Task::refit` for the cascades of sensors. The bundles and their costs stay.
Design refit_sensor_cascade(const Design& design, const Examples& readings, const Context& context);

}  // namespace fewsense::cascade
