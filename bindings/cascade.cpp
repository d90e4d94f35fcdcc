#include "convert.hpp"

namespace fewsense {

void bind_cascade(nb::module_&) {}

}  // namespace fewsense
