#include "catalog/tasks.hpp"
#include "convert.hpp"
#include "design/summary_fields.hpp"

namespace fewsense {
namespace {

/// A design never changes, so its matrices are lent, read-only, and not copied at each use.
template <class T>
auto lend(const BasicMatrix<T>& matrix, nb::handle owner) {
  return nb::ndarray<nb::numpy, const T, nb::ndim<2>>(
      matrix.data(), {std::size_t(matrix.rows()), std::size_t(matrix.cols())}, owner);
}

/// A part of a summary. Structs become namespaces, and lists of numbers become arrays.
template <class T>
nb::object lend_field(const T& value, nb::handle owner) {
  if constexpr (is_a<T, BasicMatrix>) {
    return nb::cast(lend(value, owner), nb::rv_policy::reference);
  } else if constexpr (is_a<T, std::optional>) {
    return value ? lend_field(*value, owner) : nb::none();
  } else if constexpr (is_a<T, std::vector>) {
    if constexpr (std::is_arithmetic_v<typename T::value_type>) {
      using Array = nb::ndarray<nb::numpy, const typename T::value_type, nb::ndim<1>>;
      return nb::cast(Array(value.data(), {value.size()}, owner), nb::rv_policy::reference);
    } else {
      nb::list items;
      for (const auto& item : value) items.append(lend_field(item, owner));
      return items;
    }
  } else if constexpr (std::is_aggregate_v<T>) {
    nb::object fields = nb::module_::import_("types").attr("SimpleNamespace")();
    visit_fields(const_cast<T&>(value), [&](const char* name, const auto& field) {
      fields.attr(name) = lend_field(field, owner);
    });
    return fields;
  } else {
    return nb::cast(value);
  }
}

void bind_tasks(nb::module_& module) {
  const auto name_of = [](auto value) { return names_of(value).at(std::size_t(value)); };
  nb::class_<OptionSpec>(module, "Option")
      .def_ro("name", &OptionSpec::name)
      .def_ro("help", &OptionSpec::help)
      .def_ro("alias", &OptionSpec::alias)
      .def_ro("type", &OptionSpec::type)
      .def_ro("choices", &OptionSpec::choices)
      .def_prop_ro("role", [=](const OptionSpec& self) { return name_of(self.role); })
      .def_prop_ro("form", [=](const OptionSpec& self) { return name_of(self.form); })
      .def_prop_ro("default_json", [](const OptionSpec& self) {
        return self.default_value.is_empty() ? "null" : self.default_value.dump();
      });
  nb::class_<Task>(module, "Task")
      .def_ro("name", &Task::name)
      .def_ro("family", &Task::family)
      .def_ro("question", &Task::question)
      .def_ro("measures", &Task::measures)
      .def_ro("options", &Task::options, nb::rv_policy::copy)
      .def_ro("fixed_task", &Task::fixed_task)
      .def_ro("gain_unit", &Task::gain_unit)
      .def_ro("published_method", &Task::published_method)
      .def_ro("published_needs_no_size", &Task::published_needs_no_size)
      .def_ro("published_is_slow", &Task::published_is_slow)
      .def_prop_ro("learns_from_references",
                   [](const Task& self) { return self.simulate != nullptr; });
  module.def("all_tasks", all_tasks, nb::rv_policy::copy);
  module.def("find_task", find_task, "name"_a, nb::rv_policy::copy);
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
          nb::rv_policy::reference)
      .def_prop_ro(
          "familiar", [](const Answers& answers) { return to_array(answers.familiar); },
          nb::rv_policy::reference)
      .def_prop_ro(
          "has_suspect", [](const Answers& answers) { return to_array(answers.has_suspect); },
          nb::rv_policy::reference);

  bind_tasks(module);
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
          "task", [](const Design& self) { return find_task(self.recipe.task); },
          nb::rv_policy::move)
      .def_prop_ro(
          "summary", [](const Design& self) { return lend_field(self.summary, nb::find(self)); },
          nb::sig("def summary(self) -> types.SimpleNamespace"))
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
      .def("suspects", &Design::suspects, "readings"_a, "context"_a, ReleaseGil())
      .def(
          "recognises",
          [](const Design& self, const Data& readings, const Context& context) {
            std::vector<std::uint8_t> found;
            {
              const nb::gil_scoped_release released;
              found = self.recognises(readings, context);
            }
            return to_array(std::move(found));
          },
          "readings"_a, "context"_a)
      .def(
          "recalibrated",
          [](Design copy, const Examples& readings, const Context& context) {
            copy.recalibrate(readings, context);
            return copy;
          },
          "readings"_a, "context"_a, ReleaseGil())
      .def("save", &Design::save, "path"_a, ReleaseGil())
      .def("__copy__", [](const Design& self) { return self; })
      .def("__getstate__", &Design::to_json)
      .def("__setstate__",
           [](Design& self, std::string_view json) { new (&self) Design(design_from_json(json)); });

  module.def("fit", fit, "recipe"_a, "examples"_a, "context"_a, ReleaseGil());
  module.def("load_design", load_design, "path"_a, ReleaseGil());
}

}  // namespace fewsense
