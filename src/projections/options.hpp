#pragma once

#include <array>
#include <string_view>

#include "design/options.hpp"
#include "fewsense/projections.hpp"
#include "pipeline/class_weights.hpp"
#include "pipeline/decoder_size.hpp"

namespace fewsense {

constexpr std::array<std::string_view, 5> names_of(ProjectionMethod) {
  return {"auto", "gradient", "random", "principal", "discriminant"};
}

void visit_fields(ProjectionOptions& options, auto&& visit) {
  visit("n_projections", options.n_projections, Option{Role::size, "The number of projections."});
  visit("method", options.method,
        Option{Role::method,
               "How the projections are found; all get the same kind of decoder. Discriminants "
               "need labels."});
  visit(
      "noise", options.noise,
      Option{
          Role::noise,
          "The standard deviation that the instrument adds to each reading, in the data's units."});
  visit("projections", options.projections,
        Option{Role::given,
               "Projections that you already have, for which only the decoder is designed.",
               Form::weights});
  visit("time_ordered", options.time_ordered, time_ordered_option);
  visit("max_decoder_bytes", options.max_decoder_bytes, max_decoder_bytes_option);
  visit_class_weights(options, visit);
}

}  // namespace fewsense
