#pragma once

#include <vector>

#include "design/task.hpp"

namespace fewsense {

std::vector<Task> sensor_tasks();

}  // namespace fewsense
