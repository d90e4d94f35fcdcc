#include "core/table_text.hpp"

#include "convert.hpp"

namespace fewsense {
namespace {

/// For each column that has text, its different texts, and each row's place among them or -1.
auto take_texts(TableRows& rows) {
  using Codes = nb::ndarray<nb::numpy, int, nb::ndim<1>>;
  std::map<Index, std::pair<std::vector<std::string>, Codes>> found;
  for (auto& [column, texts] : rows.texts) {
    std::vector<std::string> words(texts.code_of.size());
    for (const auto& [text, code] : texts.code_of) words[code] = text;
    texts.codes.resize(rows.lines.size(), -1);
    found[column] = {std::move(words), to_array(std::move(texts.codes))};
  }
  return found;
}

}  // namespace

void bind_table_text(nb::module_& module) {
  using Names = std::vector<std::string>;
  module.def("cut_lines", cut_lines, "text"_a, "separator"_a);
  nb::class_<TableForm>(module, "TableForm")
      .def(nb::init<char, char, Index, std::vector<Index>, Names, Names, bool>(), "separator"_a,
           "decimal"_a, "width"_a, "as_text"_a, "missing"_a, "header"_a, "padded"_a);
  nb::class_<TableRows>(module, "TableRows")
      .def(
          "__init__",
          [](TableRows* self, Index first_line, Index expected_cells) {
            new (self) TableRows{.next_line = first_line};
            // Saves copying the numbers as they grow. Pages that are never written cost nothing.
            self->numbers.reserve(expected_cells);
          },
          "first_line"_a, "expected_cells"_a)
      .def_ro("next_line", &TableRows::next_line)
      .def_ro("others", &TableRows::others)
      .def_prop_ro("n_rows", [](const TableRows& rows) { return rows.lines.size(); })
      .def_prop_ro("n_others", [](const TableRows& rows) { return rows.others.size(); })
      .def("lines", [](const TableRows& rows) { return to_array(rows.lines); })
      .def("take_numbers", [](TableRows& rows) { return to_array(std::move(rows.numbers)); })
      .def("take_texts", take_texts);
  module.def("gather_rows", gather_rows, "text"_a, "form"_a, "rows"_a);
}

}  // namespace fewsense
