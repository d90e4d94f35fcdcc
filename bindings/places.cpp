#include "convert.hpp"
#include "fewsense/earth.hpp"
#include "fewsense/mirrors.hpp"

namespace fewsense {

void bind_places(nb::module_& module) {
  using Numbers = const std::vector<double>&;
  module.def(
      "earth_coordinates",
      [](Numbers latitudes, Numbers longitudes) {
        return earth_coordinates(latitudes, longitudes);
      },
      "latitudes"_a, "longitudes"_a);
  module.def(
      "mirror_positions",
      [](Numbers coefficients, Index n_columns) {
        return mirror_positions(coefficients, n_columns);
      },
      "coefficients"_a, "n_columns"_a);
  module.def("fit_mirror_positions", fit_mirror_positions, "pairs"_a, "n_columns"_a);
  module.def(
      "mirror_patterns",
      [](const Design& design, Numbers axis, Numbers positions) {
        MirrorPatterns shown = mirror_patterns(design, axis, positions);
        return std::pair(std::move(shown.patterns), std::move(shown.warnings));
      },
      "design"_a, "axis"_a, "positions"_a);
  module.def(
      "mirror_timing",
      [](const Design& design, std::optional<double> seconds, std::int64_t shortest,
         std::int64_t longest, Index capacity) {
        const MirrorTiming timing{seconds, shortest, longest, capacity};
        return std::pair(mirror_exposures(design, timing), mirror_unit_time(design, timing));
      },
      "design"_a, "seconds"_a.none(), "shortest"_a, "longest"_a, "capacity"_a);
}

}  // namespace fewsense
