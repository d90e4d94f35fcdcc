#include "projections/tasks.hpp"

#include "projections/decoder.hpp"
#include "projections/options.hpp"

namespace fewsense {

std::vector<Task> projection_tasks() {
  const auto read = [](const Record& record) {
    return projections::make_decoder(record.as<projections::Model>());
  };
  return {{"projection_classifier", Question::label, "n_projections", "gradient",
           fit_with<ProjectionOptions, design_projection_classifier>, read},
          {"projection_reconstructor", Question::field, "n_projections", "gradient",
           fit_with<ProjectionOptions, design_projection_reconstructor>, read}};
}

}  // namespace fewsense
