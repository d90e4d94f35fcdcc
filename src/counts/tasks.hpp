#pragma once

#include <vector>

#include "design/task.hpp"

namespace fewsense {

std::vector<Task> count_tasks();

}  // namespace fewsense
