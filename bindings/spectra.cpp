#include "convert.hpp"

namespace fewsense {

void bind_spectra(nb::module_&) {}

}  // namespace fewsense
