#include "convert.hpp"

namespace fewsense {

void bind_evaluation(nb::module_&) {}

}  // namespace fewsense
