#pragma once

#include <vector>

#include "design/task.hpp"

namespace fewsense {

std::vector<Task> spectrum_tasks();

}  // namespace fewsense
