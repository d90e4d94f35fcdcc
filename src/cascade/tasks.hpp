#pragma once

#include <vector>

#include "design/task.hpp"

namespace fewsense {

std::vector<Task> cascade_tasks();

}  // namespace fewsense
