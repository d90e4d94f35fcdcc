#include "spectra/tasks.hpp"

namespace fewsense {

std::vector<Task> spectrum_tasks() { return {}; }

}  // namespace fewsense
