#include "assessment/baselines.hpp"

#include <algorithm>
#include <set>

#include "catalog/tasks.hpp"
#include "core/require.hpp"

namespace fewsense {
namespace {

/// A fixed recipe's options, addressed by their roles.
class Settings {
 public:
  explicit Settings(const Recipe& recipe)
      : task_(find_task(recipe.task)), values_(Record::parse(recipe.options)) {}

  /// The first option that is given a value, and whose `member` is as wanted.
  template <class Trait>
  const OptionSpec* given(Trait wanted, Trait Option::* member) const {
    for (const OptionSpec& option : task_.options) {
      if (option.*member != wanted || !values_.has(option.name)) continue;
      if (!values_.at(option.name).is_empty()) return &option;
    }
    return nullptr;
  }
  std::optional<Record> value(Role role) const {
    const OptionSpec* const option = given(role, &Option::role);
    return option == nullptr ? std::nullopt : std::optional(values_.at(option->name));
  }

  std::vector<std::vector<Index>> devices() const {
    const OptionSpec* const option = given(Form::devices, &Option::form);
    if (option == nullptr) return {};
    return values_.at(option->name).as<std::vector<std::vector<Index>>>();
  }

  Settings& set(std::string_view name, const auto& value) {
    values_.set(name, value);
    return *this;
  }
  Settings& set(Role role, const auto& value) { return set(task_.option(role)->name, value); }
  Settings& drop(std::initializer_list<Role> roles) {
    for (const OptionSpec& option : task_.options) {
      if (std::ranges::count(roles, option.role) > 0) values_.erase(option.name);
    }
    return *this;
  }
  Settings& drop_limits() { return drop({Role::limit, Role::budget, Role::installed}); }
  std::string text() const { return values_.dump(); }

 private:
  const Task& task_;
  Record values_;
};

/// The options, less any that dictate the whole design or tune one method.
Settings free_settings(const Recipe& recipe) {
  Settings settings(recipe);
  if (is_all_installed(recipe)) settings.drop({Role::installed});
  return settings.drop({Role::given, Role::method, Role::tuning});
}

Configuration with_method(const Recipe& recipe, std::string_view method) {
  Settings settings = free_settings(recipe).set(Role::method, method);
  Configuration configuration{recipe.task, {settings.text()}};
  // Without its devices, the count would mean columns.
  if (settings.value(Role::size) && settings.given(Form::devices, &Option::form) == nullptr) {
    configuration.options.push_back(settings.drop_limits().text());
  }
  return configuration;
}

const Task& fixed_task(std::string_view name) {
  const Task& task = find_task(name);
  return task.fixed_task.empty() ? task : find_task(task.fixed_task);
}

/// As lists, which a task can read as whichever number type its masks have.
std::vector<std::vector<int>> listed_masks(const ByteMatrix& masks) {
  std::vector<std::vector<int>> lists(masks.rows());
  for (Index i = 0; i < masks.rows(); ++i)
    lists[i].assign(masks.row(i).begin(), masks.row(i).end());
  return lists;
}

}  // namespace

bool learns_from_references(std::string_view task) { return fixed_task(task).simulate != nullptr; }

bool is_time_series(const Recipe& recipe) {
  const OptionSpec* const option = fixed_task(recipe.task).option(Role::time_order);
  return option != nullptr &&
         stated(fixed_recipe(recipe), Role::time_order).value_or(option->default_value).as<bool>();
}

Recipe fixed_recipe(const Recipe& recipe) {
  const Task& task = fixed_task(recipe.task);
  if (task.name == recipe.task) return recipe;
  const Record options = Record::parse(recipe.options);
  Record kept;
  for (const std::string& key : options.keys()) {
    if (std::ranges::count(task.options, key, &OptionSpec::name) > 0)
      kept.set(key, options.at(key));
  }
  return {std::string(task.name), kept.dump()};
}

std::optional<Record> stated(const Recipe& recipe, Role role) {
  return Settings(recipe).value(role);
}

std::optional<Index> stated_count(const Recipe& recipe) {
  const std::optional<Record> count = stated(recipe, Role::size);
  return count ? std::optional(count->as<Index>()) : std::nullopt;
}

Index device_count(const Recipe& recipe, std::span<const Index> columns) {
  std::set<Index> alone(columns.begin(), columns.end());
  Index n_groups = 0;
  for (const std::vector<Index>& device : Settings(recipe).devices()) {
    std::size_t n_read = 0;
    for (const Index column : device) n_read += alone.erase(column);
    n_groups += Index(n_read > 0);
  }
  return n_groups + std::ssize(alone);
}

Recipe with_count(const Recipe& recipe, Index count) {
  return {recipe.task, Settings(recipe).set(Role::size, count).text()};
}

Recipe with_exposure(const Recipe& recipe, double exposure) {
  Settings settings(recipe);
  return {recipe.task,
          settings.set(settings.given(Role::exposure, &Option::role)->name, exposure).text()};
}

bool is_all_installed(const Recipe& recipe) {
  const std::optional<Index> size = stated_count(recipe);
  const std::optional<Record> installed = stated(recipe, Role::installed);
  return size && installed && device_count(recipe, installed->as<std::vector<Index>>()) >= *size;
}

Configuration as_given(const Recipe& recipe) {
  const std::optional<Record> method = stated(fixed_recipe(recipe), Role::method);
  return {recipe.task,
          {Settings(recipe).text()},
          method && method->as<std::string>() == fixed_task(recipe.task).chance_method &&
              !learns_from_references(recipe.task)};
}

Configuration random_baseline(const Recipe& recipe) {
  Configuration configuration = with_method(recipe, find_task(recipe.task).chance_method);
  configuration.is_random = true;
  return configuration;
}

std::optional<Configuration> published_baseline(const Recipe& recipe) {
  const std::string_view method = find_task(recipe.task).published_method;
  return method.empty() ? std::nullopt : std::optional(with_method(recipe, method));
}

std::optional<Configuration> everything_baseline(const Recipe& recipe) {
  const Task& task = find_task(recipe.task);
  if (task.question == Question::field && task.measures == Measurements::Kind::sensors) {
    return std::nullopt;
  }
  Settings settings = free_settings(recipe);
  settings.drop_limits().set(Role::size, std::optional<Index>());
  if (task.option(Role::mask_instrument) != nullptr) settings.set(Role::mask_instrument, 0.0);
  return Configuration{recipe.task, {settings.text(), settings.drop({Role::unavailable}).text()}};
}

Configuration existing_baseline(const Recipe& recipe, const Measurements& existing) {
  const Task& task = find_task(recipe.task);
  require(existing.kind == task.measures && existing.count() > 0,
          "the existing design must be one or more ",
          names_of(task.measures).at(std::size_t(task.measures)));
  require(
      existing.shares.empty() || std::ranges::count(task.options, Form::shares, &Option::form) > 0,
      "the existing design has shares of an exposure, which this task does not");
  Settings settings = free_settings(recipe);
  for (const OptionSpec& option : task.options) {
    if (option.role == Role::installed) settings.set(option.name, existing.sensors);
    if (option.role != Role::given) continue;
    if (option.form == Form::masks) settings.set(option.name, listed_masks(existing.masks));
    if (option.form == Form::weights) settings.set(option.name, existing.projections);
    if (option.form == Form::shares) settings.set(option.name, existing.shares);
  }
  // The task itself says whether the limits hold, by refusing. It would read the whole of a
  // device that is only partly there, so it is then given a size that it must refuse.
  Configuration configuration{recipe.task};
  const auto is_read = [&](Index column) {
    return std::ranges::count(existing.sensors, column) > 0;
  };
  const auto is_split = [&](const std::vector<Index>& device) {
    return std::ranges::any_of(device, is_read) && !std::ranges::all_of(device, is_read);
  };
  const Index size =
      existing.sensors.empty() ? existing.count() : device_count(recipe, existing.sensors);
  const bool splits_device = std::ranges::any_of(settings.devices(), is_split);
  configuration.options.push_back(settings.set(Role::size, splits_device ? 0 : size).text());
  settings.drop({Role::limit, Role::budget, Role::unavailable}).set(Role::size, existing.count());
  configuration.options.push_back(settings.text());
  return configuration;
}

}  // namespace fewsense
