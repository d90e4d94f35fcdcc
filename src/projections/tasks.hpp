#pragma once

#include <vector>

#include "design/task.hpp"

namespace fewsense {

std::vector<Task> projection_tasks();

}  // namespace fewsense
