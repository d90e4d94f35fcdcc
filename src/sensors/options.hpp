#pragma once

#include <array>
#include <string_view>

#include "fewsense/sensors.hpp"

namespace fewsense {

constexpr std::array<std::string_view, 3> names_of(SensorClassifierOptions::Method) {
  return {"auto", "sspoc", "random"};
}

constexpr std::array<std::string_view, 2> names_of(SensorClassifierOptions::DecoderKind) {
  return {"auto", "linear"};
}

constexpr std::array<std::string_view, 2> names_of(SensorRegressorOptions::Method) {
  return {"auto", "random"};
}

constexpr std::array<std::string_view, 3> names_of(SensorReconstructorOptions::Method) {
  return {"auto", "qr", "random"};
}

void visit_fields(Region& region, auto&& visit) {
  visit("name", region.name);
  visit("columns", region.columns);
  visit("least", region.least);
  visit("most", region.most);
}

void visit_shared_fields(SensorOptions& options, auto&& visit) {
  visit("n_sensors", options.n_sensors);
  visit("include", options.include);
  visit("exclude", options.exclude);
  visit("costs", options.costs);
  visit("budget", options.budget);
  visit("column_groups", options.column_groups);
  visit("regions", options.regions);
  visit("coordinates", options.coordinates);
  visit("min_distance", options.min_distance);
  visit("noise", options.noise);
  visit("time_ordered", options.time_ordered);
}

void visit_fields(SensorClassifierOptions& options, auto&& visit) {
  visit_shared_fields(options, visit);
  visit("method", options.method);
  visit("n_modes", options.n_modes);
  visit("coupling", options.coupling);
  visit("decoder", options.decoder);
  visit("balanced", options.balanced);
}

void visit_fields(SensorRegressorOptions& options, auto&& visit) {
  visit_shared_fields(options, visit);
  visit("method", options.method);
}

void visit_fields(SensorReconstructorOptions& options, auto&& visit) {
  visit_shared_fields(options, visit);
  visit("method", options.method);
  visit("n_modes", options.n_modes);
}

}  // namespace fewsense
