// How much each of a field's columns counts.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "fewsense/sensors.hpp"

namespace fewsense::sensors {

/// A factor for each column, which gives each unit's columns a mean variance of one. If the options
/// say nothing of units, weights or places, columns whose spreads are too far apart to share a unit
/// are taken not to, with a warning.
std::vector<double> field_scales(std::span<const double> variances,
                                 const SensorReconstructorOptions& options,
                                 std::vector<std::string>& warnings);

/// The scales times the roots of the weights. A column of no weight keeps a trace, so that it is
/// still rebuilt.
std::vector<double> weighted_scales(std::vector<double> scales, std::span<const double> weights,
                                    std::span<const std::string> column_names);

/// For `Summary::column_weights`.
std::vector<double> error_weights(std::span<const double> scales, std::span<const double> weights);

}  // namespace fewsense::sensors
