#include "projections/tasks.hpp"

#include "projections/decoder.hpp"
#include "projections/options.hpp"

namespace fewsense {

std::vector<Task> projection_tasks() {
  const auto read = [](const Record& record) {
    return projections::make_decoder(record.as<projections::Model>());
  };
  return {{.name = "projection_classifier",
           .family = "projections",
           .question = Question::label,
           .measures = Measurements::Kind::projections,
           .options = describe_options<ProjectionOptions>(),
           .gain_unit = "nats of information",
           .published_method = "gradient",
           .fit = fit_with<ProjectionOptions, design_projection_classifier>,
           .read_decoder = read},
          {.name = "projection_reconstructor",
           .family = "projections",
           .question = Question::field,
           .measures = Measurements::Kind::projections,
           .options = describe_options<ProjectionOptions>(),
           .gain_unit = "share of the variance",
           .published_method = "gradient",
           .fit = fit_with<ProjectionOptions, design_projection_reconstructor>,
           .read_decoder = read}};
}

}  // namespace fewsense
