#pragma once

#include <string_view>

#include "design/task.hpp"

namespace fewsense {

const std::vector<Task>& all_tasks();

/// Refuses a name that no family has.
const Task& find_task(std::string_view name);

}  // namespace fewsense
