#pragma once

// The recipes that a design is compared with, derived from its own.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "design/options.hpp"
#include "fewsense/design.hpp"

namespace fewsense {

/// A way to design, and how it is scored.
struct Configuration {
  std::string task;
  /// Options to try in turn: a baseline keeps the user's limits if it can.
  std::vector<std::string> options;
  /// Each split gets a seed of its own.
  bool is_random = false;
  /// As in `Job`.
  Index n_training_rows = 0;
  std::vector<double> noise;
  bool failures = false;
};

/// Whether the task's rows are references, none of which can be held out.
bool learns_from_references(std::string_view task);

/// Whether the recipe's options say that its rows are a time series.
bool is_time_series(const Recipe& recipe);

/// A cascade's fixed design; any other recipe as it is.
Recipe fixed_recipe(const Recipe& recipe);

/// The value that a fixed recipe gives to an option of that role, unless it is empty.
std::optional<Record> stated(const Recipe& recipe, Role role);
std::optional<Index> stated_count(const Recipe& recipe);
/// How many of a fixed recipe's devices read these columns. Any other column is one by itself.
Index device_count(const Recipe& recipe, std::span<const Index> columns);
Recipe with_count(const Recipe& recipe, Index count);
/// For a recipe that states an exposure.
Recipe with_exposure(const Recipe& recipe, double exposure);

/// Whether the installed measurements leave a baseline of this size no choice, so it drops them.
bool is_all_installed(const Recipe& recipe);

Configuration as_given(const Recipe& recipe);
/// These take a fixed recipe whose count or budget is set.
Configuration random_baseline(const Recipe& recipe);
std::optional<Configuration> published_baseline(const Recipe& recipe);
/// Nothing where that would be the answer itself, as every sensor of a field is.
std::optional<Configuration> everything_baseline(const Recipe& recipe);
Configuration existing_baseline(const Recipe& recipe, const Measurements& existing);

}  // namespace fewsense
