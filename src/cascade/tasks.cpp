#include "cascade/tasks.hpp"

namespace fewsense {

std::vector<Task> cascade_tasks() { return {}; }

}  // namespace fewsense
