#include "sensors/tasks.hpp"

#include "pipeline/format_1.hpp"
#include "pipeline/series.hpp"
#include "sensors/options.hpp"

namespace fewsense {

namespace {

// Real readings are a table that is read whole, and that has the instrument's noise already.
Design refit_classifier(const Design& design, const Examples& readings, const Context& context) {
  const auto old = Record::parse(design.recipe.options).as_options<SensorClassifierOptions>();
  SensorClassifierOptions options;
  options.decoder = old.decoder;
  options.balanced = old.balanced;
  options.class_weight = old.class_weight;
  options.max_decoder_bytes = cap_for_readings(design);
  return with_decoder_of(design, design_sensor_classifier(readings, options, context));
}

Design refit_regressor(const Design& design, const Examples& readings, const Context& context) {
  SensorRegressorOptions options;
  options.max_decoder_bytes = cap_for_readings(design);
  options.horizon =
      Record::parse(design.recipe.options).as_options<SensorRegressorOptions>().horizon;
  Design refitted = with_decoder_of(design, design_sensor_regressor(readings, options, context));
  const SeriesPipeline* const old = series_pipeline(design);
  if (old != nullptr && old->timed() && readings.times.values.empty()) {
    refitted.warnings.emplace_back(
        "the readings have no times, so the new decoder uses neither the calendar nor the past");
  }
  return refitted;
}

}  // namespace

std::vector<Task> sensor_tasks() {
  constexpr auto migrate = format_1::migrate_decoder<format_1::sensor_decoder>;
  return {{.name = "sensor_classifier",
           .family = "sensors",
           .question = Question::label,
           .measures = Measurements::Kind::sensors,
           .options = describe_options<SensorClassifierOptions>(),
           .gain_unit = "share of the class's entropy",
           .published_method = "sspoc",
           .published_needs_no_size = true,
           .fit = fit_with<SensorClassifierOptions, design_sensor_classifier>,
           .read_decoder = Pipeline::read,
           .migrate_format_1 = migrate,
           .refit = refit_classifier},
          {.name = "sensor_regressor",
           .family = "sensors",
           .question = Question::targets,
           .measures = Measurements::Kind::sensors,
           .options = describe_options<SensorRegressorOptions>(),
           .gain_unit = "share of the variance",
           .fit = fit_with<SensorRegressorOptions, design_sensor_regressor>,
           .read_decoder = SeriesPipeline::read,
           .migrate_format_1 = migrate,
           .refit = refit_regressor},
          {.name = "sensor_reconstructor",
           .family = "sensors",
           .question = Question::field,
           .measures = Measurements::Kind::sensors,
           .options = describe_options<SensorReconstructorOptions>(),
           .gain_unit = "share of the variance",
           .published_method = "qr",
           .fit = fit_with<SensorReconstructorOptions, design_sensor_reconstructor>,
           .read_decoder = SeriesPipeline::read,
           .migrate_format_1 = migrate}};
}

}  // namespace fewsense
