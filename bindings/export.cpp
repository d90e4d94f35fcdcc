#include "convert.hpp"
#include "design/decoder.hpp"
#include "pipeline/completion.hpp"

namespace fewsense {

void bind_export(nb::module_& module) {
  module.def("completion_noise", completion_noise, "width"_a);
  module.def("decoder_json", [](const Design& design) { return design.decoder->write().dump(); });
}

}  // namespace fewsense
