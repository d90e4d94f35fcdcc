#pragma once

#include <array>
#include <string_view>

#include "design/options.hpp"
#include "fewsense/sensors.hpp"
#include "pipeline/class_weights.hpp"
#include "pipeline/decoder_size.hpp"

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

constexpr std::array<std::string_view, 2> names_of(SensorReconstructorOptions::Criterion) {
  return {"variance", "determinant"};
}

constexpr Option horizon_option{
    Role::model,
    "Answer for this much later: a number on the scale of the times or, for dates, a number of "
    "steps or a time such as 6h.",
    Form::duration};

void visit_fields(Region& region, auto&& visit) {
  visit("name", region.name);
  visit("columns", region.columns);
  visit("least", region.least);
  visit("most", region.most);
}

void visit_shared_fields(SensorOptions& options, auto&& visit) {
  visit("n_sensors", options.n_sensors,
        Option{Role::size, "How many sensors to choose; without it, as many as the budget buys."});
  visit(
      "include", options.include,
      Option{Role::installed, "Sensors that are installed already; they count towards every limit.",
             Form::columns});
  visit("exclude", options.exclude,
        Option{Role::unavailable, "Columns that must not be chosen.", Form::columns});
  visit("costs", options.costs,
        Option{Role::limit, "The cost of each column, in order or by name.", Form::per_column});
  visit("budget", options.budget,
        Option{Role::budget, "The most that the sensors may cost in all."});
  visit("column_groups", options.column_groups,
        Option{Role::limit,
               "A label for each column. Those with one label are a device, which is chosen whole "
               "and counts as one sensor.",
               Form::devices});
  visit("regions", options.regions,
        Option{Role::limit,
               "The least and most sensors among some columns; either number may be left out.",
               Form::regions, "region"});
  visit("coordinates", options.coordinates,
        Option{Role::limit, "Each column's position, as columns x axes.", Form::places});
  visit("min_distance", options.min_distance,
        Option{Role::limit,
               "The least distance between two sensors, in the coordinates' units. For places from "
               "a file, that is kilometres on a map and pixels on an image.",
               Form::distance});
  visit("noise", options.noise,
        Option{
            Role::noise,
            "The standard deviation of noise that the sensors will add and the data does not have.",
            Form::per_column});
  visit("time_ordered", options.time_ordered, time_ordered_option);
  visit("survive", options.survive,
        Option{Role::tuning, "Design for the worst loss of this many sensors."});
  visit("catalogue", options.catalogue,
        Option{Role::instrument,
               "Filters or lights to choose from, as candidates x columns. A sensor then reads one "
               "candidate's weighted sum, and the limits speak of candidates.",
               Form::catalogue});
  visit("max_decoder_bytes", options.max_decoder_bytes, max_decoder_bytes_option);
}

void visit_fields(SensorClassifierOptions& options, auto&& visit) {
  visit_shared_fields(options, visit);
  visit("method", options.method,
        Option{Role::method, "Our search, the published method, or the chance baseline."});
  visit("n_modes", options.n_modes,
        Option{Role::tuning,
               "The modes that SSPOC uses; by default one for each sensor, or one less than the "
               "number of classes."});
  visit("coupling", options.coupling,
        Option{Role::tuning,
               "How strongly SSPOC draws the classes' directions to the same sensors."});
  visit(
      "decoder", options.decoder,
      Option{Role::model, "Whether a nonlinear decoder may be used where it beats a linear one."});
  visit_class_weights(options, visit);
}

void visit_fields(SensorRegressorOptions& options, auto&& visit) {
  visit_shared_fields(options, visit);
  visit("method", options.method, Option{Role::method, "Our search, or the chance baseline."});
  visit("horizon", options.horizon, horizon_option);
}

void visit_fields(SensorReconstructorOptions& options, auto&& visit) {
  visit_shared_fields(options, visit);
  visit("method", options.method,
        Option{Role::method, "Our search, the published method, or the chance baseline."});
  visit("n_modes", options.n_modes,
        Option{Role::tuning,
               "The modes that a field is built from; for QR, one for each sensor by default."});
  visit("criterion", options.criterion,
        Option{Role::tuning,
               "What to make small: the field's error, or that of the modes' coefficients."});
  visit("weights", options.weights,
        Option{Role::model,
               "How much each column's squared error counts. For a file's grid of latitude and "
               "longitude, the default is each cell's area.",
               Form::importance});
  visit("units", options.units,
        Option{Role::model,
               "A name for each column's unit, or one for all. Each unit's columns are scaled "
               "together, so that none counts for more by having larger numbers.",
               Form::units});
  visit("horizon", options.horizon, horizon_option);
}

}  // namespace fewsense
