#include "counts/tasks.hpp"

namespace fewsense {

std::vector<Task> count_tasks() { return {}; }

}  // namespace fewsense
