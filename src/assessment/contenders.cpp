#include "assessment/contenders.hpp"

#include <algorithm>
#include <array>

#include "catalog/tasks.hpp"
#include "core/require.hpp"

namespace fewsense {
namespace {

using OptionNames = std::initializer_list<std::string_view>;

Record without(const Record& options, OptionNames dropped) {
  Record kept;
  for (const std::string& key : options.keys()) {
    if (std::ranges::find(dropped, key) == dropped.end()) kept.set(key, options.at(key));
  }
  return kept;
}

/// The options, less any that dictate the whole design or tune one method.
Record free_options(const Recipe& recipe) {
  Record options = without(Record::parse(recipe.options),
                           {"masks", "shares", "projections", "method", "n_modes", "coupling"});
  const std::optional<Index> count = stated_count(recipe);
  const bool all_included = count && options.has("include") &&
                            find_task(recipe.task).count_option == "n_sensors" &&
                            std::ssize(options.get<std::vector<Index>>("include")) >= *count;
  return all_included ? without(options, {"include"}) : options;
}

/// "exclude" stays, because it names what cannot be measured at all.
Record without_limits(const Record& options) {
  return without(options, {"include", "costs", "budget", "column_groups", "regions", "coordinates",
                           "min_distance", "max_masks_per_column", "max_columns_per_mask",
                           "max_columns", "min_exposure"});
}

Contender with_method(const Recipe& recipe, std::string_view method) {
  Record options = free_options(recipe);
  options.set("method", method);
  Contender contender{recipe.task, {options.dump()}};
  // Without its devices, the count would mean columns.
  const bool by_device = options.has("column_groups") && options.at("column_groups").dump() != "[]";
  if (stated_count(recipe) && !by_device)
    contender.options.push_back(without_limits(options).dump());
  return contender;
}

std::string fixed_task(std::string_view task) {
  constexpr std::string_view suffix = "cascade";
  if (!task.ends_with(suffix)) return std::string(task);
  return concat(task.substr(0, task.size() - suffix.size()), "classifier");
}

}  // namespace

bool learns_from_references(std::string_view task) {
  return find_task(fixed_task(task)).simulate != nullptr;
}

Examples as_recipe_sees(const Recipe& recipe, Examples examples) {
  const Record options = Record::parse(recipe.options);
  examples.time_ordered |= options.has("time_ordered") ? options.get<bool>("time_ordered")
                                                       : recipe.task == "sensor_reconstructor";
  return examples;
}

Recipe fixed_recipe(const Recipe& recipe) {
  return {fixed_task(recipe.task), without(Record::parse(recipe.options), {"cascade"}).dump()};
}

std::optional<Index> stated_count(const Recipe& recipe) {
  const Record options = Record::parse(recipe.options);
  const std::string_view name = find_task(recipe.task).count_option;
  return options.has(name) ? std::optional(options.get<Index>(name)) : std::nullopt;
}

Recipe with_count(const Recipe& recipe, Index count) {
  Record options = Record::parse(recipe.options);
  options.set(find_task(recipe.task).count_option, count);
  return {recipe.task, options.dump()};
}

Contender as_given(const Recipe& recipe) {
  const Record options = Record::parse(recipe.options);
  return {recipe.task,
          {options.dump()},
          options.has("method") && options.get<std::string>("method") == "random" &&
              !learns_from_references(recipe.task)};
}

Contender random_contender(const Recipe& recipe) {
  Contender contender = with_method(recipe, "random");
  contender.by_chance = true;
  return contender;
}

std::optional<Contender> published_contender(const Recipe& recipe) {
  const std::string_view method = find_task(recipe.task).published_method;
  return method.empty() ? std::nullopt : std::optional(with_method(recipe, method));
}

std::optional<Contender> everything_contender(const Recipe& recipe) {
  if (recipe.task == "sensor_reconstructor") return std::nullopt;
  Record options = without_limits(free_options(recipe));
  // The dark counts of topics belong to their masks.
  if (recipe.task == "count_topics") options = without(options, {"dark"});
  options.set(find_task(recipe.task).count_option, std::optional<Index>());
  return Contender{recipe.task, {options.dump(), without(options, {"exclude"}).dump()}};
}

Contender existing_contender(const Recipe& recipe, const Measurements& existing) {
  using Kind = Measurements::Kind;
  constexpr std::array<std::string_view, 4> counts{"", "n_sensors", "n_masks", "n_projections"};
  const std::string_view count_option = find_task(recipe.task).count_option;
  require(counts.at(std::size_t(existing.kind)) == count_option && existing.count() > 0,
          "the existing design must be one or more ", count_option.substr(2));
  Record options = without(without_limits(free_options(recipe)), {"exclude"});
  options.set(count_option, existing.count());
  if (existing.kind == Kind::sensors) options.set("include", existing.sensors);
  if (existing.kind == Kind::masks) {
    // As lists, which a task can read as whichever number type its masks have.
    std::vector<std::vector<int>> masks(existing.masks.rows());
    for (Index i = 0; i < existing.masks.rows(); ++i) {
      masks[i].assign(existing.masks.row(i).begin(), existing.masks.row(i).end());
    }
    options.set("masks", masks);
  }
  if (existing.kind == Kind::projections) options.set("projections", existing.projections);
  if (!existing.shares.empty()) options.set("shares", existing.shares);
  return {recipe.task, {options.dump()}};
}

}  // namespace fewsense
