#include "sensors/tasks.hpp"

namespace fewsense {

std::vector<Task> sensor_tasks() { return {}; }

}  // namespace fewsense
