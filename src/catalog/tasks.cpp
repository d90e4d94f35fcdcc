#include "catalog/tasks.hpp"

#include <algorithm>

#include "cascade/tasks.hpp"
#include "core/files.hpp"
#include "core/require.hpp"
#include "counts/tasks.hpp"
#include "design/file.hpp"
#include "design/usable.hpp"
#include "projections/tasks.hpp"
#include "sensors/tasks.hpp"
#include "spectra/tasks.hpp"

namespace fewsense {

const std::vector<Task>& all_tasks() {
  static const std::vector<Task> tasks = [] {
    std::vector<Task> all;
    for (const auto& family :
         {sensor_tasks(), count_tasks(), spectrum_tasks(), projection_tasks(), cascade_tasks()}) {
      all.insert(all.end(), family.begin(), family.end());
    }
    return all;
  }();
  return tasks;
}

const Task& find_task(std::string_view name) {
  const std::vector<Task>& tasks = all_tasks();
  const auto found = std::ranges::find(tasks, name, &Task::name);
  require(found != tasks.end(), "there is no task '", name, "' in this release of fewsense");
  return *found;
}

Design fit(const Recipe& recipe, const Examples& examples, const Context& context) {
  return find_task(recipe.task).fit(examples, Record::parse(recipe.options), context);
}

void Design::recalibrate(Examples readings, const Context& context) {
  const Task& task = find_task(recipe.task);
  require(task.refit != nullptr, "a ", task.name,
          " has no labels, targets or amounts to be calibrated on; design it again from new rows");
  check_readings(*this, readings.rows);
  readings.output_names = output_names;
  require(question == Question::label || readings.targets.cols() == n_outputs(), "there are ",
          readings.targets.cols(), " known values for each sample, but the design gives ",
          n_outputs());
  std::vector<std::string> notes;
  readings = answered_rows(readings, notes);
  if (question == Question::label) {
    const std::vector<Index> sizes = class_sizes(readings);
    for (std::size_t label = 0; label < sizes.size(); ++label) {
      require(sizes[label] > 0, "there is no sample of '", output_names[label],
              "', but calibrating needs some of every class");
    }
  }
  Design refitted = task.refit(*this, readings, context);
  refitted.warnings.insert(refitted.warnings.begin(), notes.begin(), notes.end());
  // It was the old decoder's.
  refitted.notes.erase("assessment");
  *this = std::move(refitted);
}

Design design_from_json(std::string_view text) { return read_design(text, find_task); }

Design load_design(const std::filesystem::path& path) {
  try {
    return design_from_json(read_file(path, max_design_bytes));
  } catch (const InvalidInput& error) {
    refuse(path.string(), ": ", error.what());
  }
}

}  // namespace fewsense
