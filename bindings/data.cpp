#include <nanobind/stl/variant.h>

#include "convert.hpp"
#include "core/require.hpp"

namespace fewsense {
namespace {

using Table = nb::ndarray<nb::ro, nb::ndim<2>, nb::device::cpu>;
using Flat = nb::ndarray<nb::ro, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <std::size_t alternative = 0, class Array>
Data::Values values_of(const Array& array) {
  if constexpr (alternative == std::variant_size_v<Data::Values>) {
    refuse("the array's type is not a real number type");
  } else {
    using Pointer = std::variant_alternative_t<alternative, Data::Values>;
    if (array.dtype() == nb::dtype<std::remove_const_t<std::remove_pointer_t<Pointer>>>()) {
      return static_cast<Pointer>(array.data());
    }
    return values_of<alternative + 1>(array);
  }
}

Data::Indices indices_of(const Flat& array) {
  if (array.dtype() == nb::dtype<std::int32_t>()) {
    return std::span(static_cast<const std::int32_t*>(array.data()), array.size());
  }
  require(array.dtype() == nb::dtype<std::int64_t>(), "sparse indices must be int32 or int64");
  return std::span(static_cast<const std::int64_t*>(array.data()), array.size());
}

/// A number for each row, which crosses as an array: a list of a million would take longer than a
/// fit.
template <class T>
struct PerRow {
  std::vector<T> Examples::* member;

  auto getter() const {
    return [member = member](const Examples& examples) { return to_array(examples.*member); };
  }
  auto setter() const {
    using Numbers = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
    return
        [member = member](Examples& examples, const std::variant<Numbers, std::vector<T>>& given) {
          const auto* const array = std::get_if<Numbers>(&given);
          examples.*member = array == nullptr
                                 ? std::get<1>(given)
                                 : std::vector<T>(array->data(), array->data() + array->size());
        };
  }
};

}  // namespace

void bind_data(nb::module_& module) {
  // A Data borrows its arrays, so they are never converted into temporaries, and are kept alive.
  nb::class_<Data>(module, "Data")
      .def_static(
          "dense",
          [](const Table& cells) {
            return Data::dense(values_of(cells), Index(cells.shape(0)), Index(cells.shape(1)),
                               cells.stride(0), cells.stride(1));
          },
          "cells"_a.noconvert(), nb::keep_alive<0, 1>())
      .def_static(
          "sparse",
          [](const Flat& values, const Flat& columns, const Flat& row_starts, Index n_columns) {
            require(values.size() == columns.size(),
                    "a sparse table needs a column for each value");
            return Data::sparse(values_of(values), indices_of(columns), indices_of(row_starts),
                                n_columns);
          },
          "values"_a.noconvert(), "columns"_a.noconvert(), "row_starts"_a.noconvert(),
          "n_columns"_a, nb::keep_alive<0, 1>(), nb::keep_alive<0, 2>(), nb::keep_alive<0, 3>())
      .def_prop_ro("shape", [](const Data& data) { return std::pair(data.rows(), data.cols()); });

  using Numbers = nb::ndarray<const double, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
  nb::class_<Times>(module, "Times")
      .def(
          "__init__",
          [](Times* self, const Numbers& values, bool are_dates) {
            new (self) Times{{values.data(), values.data() + values.size()}, are_dates};
          },
          "values"_a, "are_dates"_a)
      .def_prop_ro(
          "values", [](const Times& times) { return to_array(times.values); },
          nb::rv_policy::reference)
      .def_ro("are_dates", &Times::are_dates)
      .def("__getstate__", [](const Times& self) { return std::pair(self.values, self.are_dates); })
      .def("__setstate__", [](Times& self, std::pair<std::vector<double>, bool> state) {
        new (&self) Times{std::move(state.first), state.second};
      });

  const PerRow<int> labels{&Examples::labels};
  const PerRow<Index> groups{&Examples::groups};
  const PerRow<double> weights{&Examples::weights};
  nb::class_<Examples>(module, "Examples")
      .def(
          "__init__", [](Examples* self, const Data& rows) { new (self) Examples{.rows = rows}; },
          "rows"_a, nb::keep_alive<1, 2>())
      .def_ro("rows", &Examples::rows)
      .def_prop_rw("labels", labels.getter(), labels.setter(), nb::rv_policy::reference)
      .def_rw("targets", &Examples::targets)
      .def_prop_rw("groups", groups.getter(), groups.setter(), nb::rv_policy::reference)
      .def_prop_rw("weights", weights.getter(), weights.setter(), nb::rv_policy::reference)
      .def_rw("times", &Examples::times)
      .def_rw("time_ordered", &Examples::time_ordered)
      .def_rw("infer_groups", &Examples::infer_groups)
      .def_rw("column_names", &Examples::column_names)
      .def_rw("output_names", &Examples::output_names);
}

}  // namespace fewsense
