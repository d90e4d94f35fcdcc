#include "fewsense/sensors.hpp"

#include "convert.hpp"
#include "fewsense/earth.hpp"
#include "fewsense/series.hpp"
#include "sensors/options.hpp"

namespace fewsense {

void bind_sensors(nb::module_& module) {
  nb::class_<SeriesRun>(module, "SeriesRun")
      .def(nb::init<const Design&>(), "design"_a)
      .def("restart", &SeriesRun::restart)
      .def("decode", &SeriesRun::decode, "readings"_a, "times"_a, "context"_a,
           "with_deviations"_a = false, ReleaseGil());
  module.def(
      "decode_series",
      [](const Design& design, const Data& readings, const Times& times, const Context& context,
         bool with_deviations) {
        return decode_series(design, readings, times, context, with_deviations);
      },
      "design"_a, "readings"_a, "times"_a, "context"_a, "with_deviations"_a = false, ReleaseGil());
  module.def("takes_times", takes_times, "design"_a);
  module.def("horizon_of", horizon_of, "design"_a);

  const auto options_of = [](const Recipe& recipe) {
    return Record::parse(recipe.options).as_options<SensorReconstructorOptions>();
  };
  module.def(
      "fit_modes",
      [=](const Recipe& recipe, const Examples& modes, const std::vector<double>& variances,
          const Context& context) {
        return design_sensors_from_modes(modes, variances, options_of(recipe), context);
      },
      "recipe"_a, "modes"_a, "variances"_a, "context"_a, ReleaseGil());
  module.def(
      "fit_covariance",
      [=](const Recipe& recipe, const Examples& covariance, const Context& context) {
        return design_sensors_from_covariance(covariance, options_of(recipe), context);
      },
      "recipe"_a, "covariance"_a, "context"_a, ReleaseGil());
  module.def(
      "table_kind",
      [](const Data& table, const Context& context) {
        constexpr std::array<std::string_view, 3> names{"snapshots", "modes", "covariance"};
        return names.at(std::size_t(guess_table_kind(table, context)));
      },
      "table"_a, "context"_a, ReleaseGil());
  module.def(
      "band_catalogue",
      [](Index n_columns, const std::vector<Index>& widths, Index step) {
        return band_catalogue(n_columns, widths, step);
      },
      "n_columns"_a, "widths"_a, "step"_a);
  module.def("cell_areas", cell_areas, "latitudes"_a, "longitudes"_a);
}

}  // namespace fewsense
