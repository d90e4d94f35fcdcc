#include "fewsense/information.hpp"

#include "convert.hpp"
#include "fewsense/gaussian_information.hpp"

namespace fewsense {
namespace {

template <class Source>
void bind_poisson_information(nb::module_& module) {
  module.def(
      "information",
      [](const Matrix& phi, const Source& source, Target target, const std::vector<double>& dark,
         Index n_samples, const Context& context) {
        return information(phi, source, target, dark, n_samples, context);
      },
      ReleaseGil());
}

}  // namespace

void bind_information(nb::module_& module) {
  nb::enum_<Target>(module, "Target").value("signal", Target::signal).value("label", Target::label);

  nb::class_<Information>(module, "Information")
      .def_ro("value", &Information::value)
      .def_ro("standard_error", &Information::standard_error)
      .def_ro("d_phi", &Information::d_phi)
      .def_ro("d_dark", &Information::d_dark);

  nb::class_<Atoms>(module, "Atoms").def(nb::init<Matrix, std::vector<double>, std::vector<int>>());
  nb::class_<GammaScaledClasses>(module, "GammaScaledClasses")
      .def(nb::init<Matrix, std::vector<double>, double, double>());
  nb::class_<GammaFactors>(module, "GammaFactors").def(nb::init<Matrix, double, double, int>());
  nb::class_<GaussianMixture>(module, "GaussianMixture")
      .def(nb::init<Matrix, std::vector<Matrix>, std::vector<double>>());
  bind_poisson_information<Atoms>(module);
  bind_poisson_information<GammaFactors>(module);
  bind_poisson_information<GammaScaledClasses>(module);
  module.def("information",
             nb::overload_cast<const Matrix&, const GaussianMixture&, Target, const Matrix&, Index,
                               const Context&>(information),
             ReleaseGil());
}

}  // namespace fewsense
