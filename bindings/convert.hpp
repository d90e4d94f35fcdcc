#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <memory>

#include "fewsense/design.hpp"

namespace nanobind::detail {

/// A BasicMatrix is a two-dimensional NumPy array. One returned by value is moved, not copied.
template <class T>
struct type_caster<fewsense::BasicMatrix<T>> {
  using In = ndarray<const T, ndim<2>, c_contig, device::cpu>;
  using Out = ndarray<numpy, T, ndim<2>>;
  NB_TYPE_CASTER(fewsense::BasicMatrix<T>, const_name("numpy.typing.NDArray[typing.Any]"))

  bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
    make_caster<In> caster;
    if (!caster.from_python(source, flags, cleanup)) return false;
    const In& array = caster.value;
    value = Value(fewsense::Index(array.shape(0)), fewsense::Index(array.shape(1)));
    std::copy_n(array.data(), array.size(), value.data());
    return true;
  }

  static handle from_cpp(Value matrix, rv_policy, cleanup_list* cleanup) noexcept {
    auto* const held = new Value(std::move(matrix));
    const capsule owner(held, [](void* pointer) noexcept { delete static_cast<Value*>(pointer); });
    const Out array(held->data(), {size_t(held->rows()), size_t(held->cols())}, owner);
    return make_caster<Out>::from_cpp(array, rv_policy::reference, cleanup);
  }
};

}  // namespace nanobind::detail

namespace fewsense {

namespace nb = nanobind;
using namespace nb::literals;

/// For a function that computes: other Python threads run meanwhile.
using ReleaseGil = nb::call_guard<nb::gil_scoped_release>;

/// A one-dimensional NumPy array, for vectors too long to be lists.
template <class T>
nb::ndarray<nb::numpy, T, nb::ndim<1>> to_array(std::vector<T> values) {
  using Held = std::vector<T>;
  auto* const held = new Held(std::move(values));
  const nb::capsule owner(held, [](void* pointer) noexcept { delete static_cast<Held*>(pointer); });
  return {held->data(), {held->size()}, owner};
}

void bind_context(nb::module_& module);
void bind_data(nb::module_& module);
void bind_design(nb::module_& module);
void bind_information(nb::module_& module);
void bind_evaluation(nb::module_& module);
void bind_spectra(nb::module_& module);
void bind_cascade(nb::module_& module);
void bind_export(nb::module_& module);
void bind_sensors(nb::module_& module);
void bind_places(nb::module_& module);

/// Takes BLAS and LAPACK from SciPy.
void load_scipy_blas();

}  // namespace fewsense
