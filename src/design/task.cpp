#include "design/task.hpp"

#include <algorithm>

#include "backend/backend.hpp"
#include "core/require.hpp"

namespace fewsense {

const OptionSpec* Task::option(Role role) const {
  const auto found = std::ranges::find(options, role, &OptionSpec::role);
  return found == options.end() ? nullptr : &*found;
}

Design with_decoder_of(Design design, Design of_readings) {
  design.decoder = std::move(of_readings.decoder);
  design.summary.decoder = std::move(of_readings.summary.decoder);
  design.summary.settings = std::move(of_readings.summary.settings);
  design.warnings = std::move(of_readings.warnings);
  return design;
}

Design begin_design(std::string_view task, const Record& options, Question question,
                    const Examples& examples, const Context& context) {
  check_device(context);
  check_shapes(examples);
  require(examples.weights.empty(), "a ", task, " takes no sample weights");
  Design design{.recipe = {std::string(task), options.dump()},
                .seed = context.seed,
                .question = question,
                .measurements = {.n_columns = examples.rows.cols()},
                .column_names = examples.column_names};
  if (question == Question::targets || question == Question::amounts) {
    design.output_names = examples.output_names;
  }
  if (question != Question::label) return design;

  const std::vector<Index> sizes = class_sizes(examples);
  design.output_names = class_names(examples);
  for (std::size_t label = 0; label < sizes.size(); ++label) {
    if (sizes[label] != 1) continue;
    design.warnings.push_back(concat(
        "class '", design.output_names[label],
        "' has only one row: it is used for training, but no accuracy can be measured for it"));
  }
  return design;
}

}  // namespace fewsense
