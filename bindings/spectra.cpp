#include "fewsense/spectra.hpp"

#include "convert.hpp"

namespace fewsense {

void bind_spectra(nb::module_& module) {
  module.def("simulate_readings", simulate_readings, "design"_a, "spectra"_a, "context"_a,
             ReleaseGil());
  module.def(
      "expected_error",
      [](const Design& design, const Examples* samples, std::optional<double> total,
         const Context& context) {
        return expected_error(design, samples ? *samples : Examples(), total, context);
      },
      "design"_a, "samples"_a.none(), "total"_a.none(), "context"_a, ReleaseGil());
  module.def(
      "total_for_error",
      [](const Design& design, double error_rate, const Examples* samples, const Context& context) {
        return total_for_error(design, error_rate, samples ? *samples : Examples(), context);
      },
      "design"_a, "error_rate"_a, "samples"_a.none(), "context"_a, ReleaseGil());
  module.def("total_for_strangers", total_for_strangers, "design"_a, "stranger_rate"_a, "context"_a,
             ReleaseGil());
  module.def("shares_of_light", shares_of_light, "design"_a, "amounts"_a);
  module.def(
      "common_axis",
      [](const std::vector<std::vector<double>>& axes, const std::vector<std::string>& names,
         std::optional<double> low, std::optional<double> high,
         std::optional<Index> bins) { return common_axis(axes, names, {low, high, bins}); },
      "axes"_a, "names"_a, "low"_a.none(), "high"_a.none(), "bins"_a.none());
  module.def(
      "resample",
      [](const Matrix& counts, const std::vector<double>& source,
         const std::vector<double>& target) { return resample(counts, source, target); },
      "counts"_a, "source"_a, "target"_a);
  module.def("mean_spectrum", mean_spectrum, "spectra"_a);
}

}  // namespace fewsense
