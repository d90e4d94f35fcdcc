#include <system_error>

#include "convert.hpp"

NB_MODULE(_core, module) {
  using namespace fewsense;
  module.attr("__version__") = FEWSENSE_VERSION;
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::system_error& error) {
      // It is a FileError, but libc++ does not match that type across shared libraries.
      // Given the number, Python chooses the subclass, such as FileNotFoundError.
      PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.code().value(), error.what()).ptr());
    }
  });
  module.def("load_scipy_blas", load_scipy_blas);
  bind_context(module);
  bind_data(module);
  bind_design(module);
  bind_information(module);
  bind_evaluation(module);
  bind_spectra(module);
  bind_cascade(module);
  bind_export(module);
  bind_sensors(module);
  bind_places(module);
}
