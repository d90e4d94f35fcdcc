#pragma once

#include <array>
#include <string_view>

#include "fewsense/projections.hpp"

namespace fewsense {

constexpr std::array<std::string_view, 5> names_of(ProjectionMethod) {
  return {"auto", "gradient", "random", "principal", "discriminant"};
}

void visit_fields(ProjectionOptions& options, auto&& visit) {
  visit("n_projections", options.n_projections);
  visit("method", options.method);
  visit("noise", options.noise);
  visit("projections", options.projections);
  visit("time_ordered", options.time_ordered);
}

}  // namespace fewsense
