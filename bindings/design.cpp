#include "convert.hpp"
#include "design/decoder.hpp"

namespace fewsense {
namespace {

/// A design never changes, so its matrices are lent, read-only, and not copied at each use.
template <class T>
auto lend(const BasicMatrix<T>& matrix, nb::handle owner) {
  return nb::ndarray<nb::numpy, const T, nb::ndim<2>>(
      matrix.data(), {std::size_t(matrix.rows()), std::size_t(matrix.cols())}, owner);
}

}  // namespace

void bind_design(nb::module_& module) {
  nb::enum_<Question>(module, "Question")
      .value("label", Question::label)
      .value("targets", Question::targets)
      .value("field", Question::field)
      .value("topics", Question::topics)
      .value("amounts", Question::amounts);

  nb::class_<Measurements> measurements(module, "Measurements");
  nb::enum_<Measurements::Kind>(measurements, "Kind")
      .value("all_columns", Measurements::Kind::all_columns)
      .value("sensors", Measurements::Kind::sensors)
      .value("masks", Measurements::Kind::masks)
      .value("projections", Measurements::Kind::projections);
  measurements.def_ro("kind", &Measurements::kind)
      .def_ro("n_columns", &Measurements::n_columns)
      .def_ro("sensors", &Measurements::sensors)
      .def_prop_ro(
          "masks", [](const Measurements& self) { return lend(self.masks, nb::find(self)); },
          nb::rv_policy::reference)
      .def_ro("shares", &Measurements::shares)
      .def_prop_ro(
          "projections",
          [](const Measurements& self) { return lend(self.projections, nb::find(self)); },
          nb::rv_policy::reference)
      .def_prop_ro("count", &Measurements::count);

  // Fields can be far larger than their readings, so these are views, not copies.
  const auto view_of = [](Matrix Answers::* member) {
    return [member](Answers& answers) {
      Matrix& matrix = answers.*member;
      return nb::ndarray<nb::numpy, double, nb::ndim<2>>(
          matrix.data(), {std::size_t(matrix.rows()), std::size_t(matrix.cols())});
    };
  };
  nb::class_<Answers>(module, "Answers")
      .def_prop_ro("values", view_of(&Answers::values))
      .def_prop_ro("deviations", view_of(&Answers::deviations))
      .def_prop_ro(
          "labels", [](const Answers& answers) { return to_array(answers.labels); },
          nb::rv_policy::reference)
      .def_prop_ro(
          "recognised", [](const Answers& answers) { return to_array(answers.recognised); },
          nb::rv_policy::reference);

  nb::class_<Recipe>(module, "Recipe")
      .def(nb::init<std::string, std::string>(), "task"_a, "options"_a)
      .def_ro("task", &Recipe::task)
      .def_ro("options", &Recipe::options);

  nb::class_<Design>(module, "Design")
      .def_ro("recipe", &Design::recipe)
      .def_ro("seed", &Design::seed)
      .def_ro("question", &Design::question)
      .def_ro("measurements", &Design::measurements)
      .def_ro("column_names", &Design::column_names)
      .def_ro("output_names", &Design::output_names)
      .def_prop_ro(
          "details",
          [](const Design& self) {
            std::map<std::string, decltype(lend(Matrix(), {}))> details;
            for (const auto& [name, matrix] : self.details)
              details[name] = lend(matrix, nb::find(self));
            return details;
          },
          nb::rv_policy::reference)
      .def_ro("warnings", &Design::warnings)
      .def_ro("notes", &Design::notes)
      .def_prop_ro("n_readings", &Design::n_readings)
      .def_prop_ro("n_outputs", &Design::n_outputs)
      .def_prop_ro("gives_deviations",
                   [](const Design& design) { return design.decoder->gives_deviations(); })
      .def(
          "set_note",
          [](Design& design, const std::string& name, const std::string& json) {
            design.notes[name] = json;
          },
          "name"_a, "json"_a)
      .def("measure", &Design::measure, "rows"_a, "context"_a, ReleaseGil())
      .def("decode", &Design::decode, "readings"_a, "context"_a, "with_deviations"_a = false,
           ReleaseGil())
      .def("predict", &Design::predict, "rows"_a, "context"_a, "with_deviations"_a = false,
           ReleaseGil())
      .def("save", &Design::save, "path"_a, ReleaseGil())
      .def("__getstate__", &Design::to_json)
      .def("__setstate__",
           [](Design& self, std::string_view json) { new (&self) Design(design_from_json(json)); });

  module.def("fit", fit, "recipe"_a, "examples"_a, "context"_a, ReleaseGil());
  module.def("load_design", load_design, "path"_a, ReleaseGil());
}

}  // namespace fewsense
