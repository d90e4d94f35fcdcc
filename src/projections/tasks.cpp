#include "projections/tasks.hpp"

#include "fewsense/sensors.hpp"
#include "pipeline/format_1.hpp"
#include "pipeline/pipeline.hpp"
#include "projections/options.hpp"

namespace fewsense {

std::vector<Task> projection_tasks() {
  std::vector<OptionSpec> without_classes = describe_options<ProjectionOptions>();
  std::erase_if(without_classes,
                [](const Option& option) { return option.role == Role::class_weights; });
  constexpr auto migrate = format_1::migrate_decoder<format_1::projection_decoder>;
  const auto refit = [](const Design& design, const Examples& readings, const Context& context) {
    SensorClassifierOptions options;
    options.max_decoder_bytes = cap_for_readings(design);
    return with_class_weights(
        with_decoder_of(design, design_sensor_classifier(readings, options, context)));
  };
  return {{.name = "projection_classifier",
           .family = "projections",
           .question = Question::label,
           .measures = Measurements::Kind::projections,
           .options = describe_options<ProjectionOptions>(),
           .gain_unit = "nats of information",
           .published_method = "gradient",
           .fit = fit_with<ProjectionOptions, design_projection_classifier>,
           .read_decoder = Pipeline::read,
           .migrate_format_1 = migrate,
           .refit = refit},
          {.name = "projection_reconstructor",
           .family = "projections",
           .question = Question::field,
           .measures = Measurements::Kind::projections,
           .options = without_classes,
           .gain_unit = "share of the variance",
           .published_method = "gradient",
           .fit = fit_with<ProjectionOptions, design_projection_reconstructor>,
           .read_decoder = Pipeline::read,
           .migrate_format_1 = migrate}};
}

}  // namespace fewsense
