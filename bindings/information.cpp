#include "convert.hpp"

namespace fewsense {

void bind_information(nb::module_&) {}

}  // namespace fewsense
