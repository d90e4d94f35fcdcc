#include "projections/tasks.hpp"

namespace fewsense {

std::vector<Task> projection_tasks() { return {}; }

}  // namespace fewsense
