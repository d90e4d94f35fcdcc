#include "design/file.hpp"

#include <algorithm>
#include <cmath>

#include "core/files.hpp"
#include "core/require.hpp"
#include "design/migration.hpp"
#include "design/summary_fields.hpp"

namespace fewsense {

void visit_fields(Measurements& measurements, auto&& visit) {
  visit("kind", measurements.kind);
  visit("n_columns", measurements.n_columns);
  visit("sensors", measurements.sensors);
  visit("masks", measurements.masks);
  visit("shares", measurements.shares);
  visit("projections", measurements.projections);
}

/// The members that are stored as they are.
void visit_fields(Design& design, auto&& visit) {
  visit("task", design.recipe.task);
  visit("seed", design.seed);
  visit("question", design.question);
  visit("measurements", design.measurements);
  visit("column_names", design.column_names);
  visit("output_names", design.output_names);
  visit("warnings", design.warnings);
}

namespace {

constexpr std::string_view format_name = "fewsense design";
constexpr int format_version = 2;

void check_measurements(const Measurements& measurements) {
  const Index n_columns = measurements.n_columns;
  require_between("n_columns", double(n_columns), 1, max_table_columns);
  for (const Index sensor : measurements.sensors) {
    require_between("a sensor's column", double(sensor), 0, double(n_columns - 1));
  }
  const auto& masks = measurements.masks;
  const auto& projections = measurements.projections;
  require(masks.rows() == 0 || masks.cols() == n_columns, "the masks have the wrong width");
  require(std::ranges::all_of(masks, [](int cell) { return cell <= 1; }), "a mask is not binary");
  require(projections.rows() == 0 || projections.cols() == n_columns,
          "the projections have the wrong width");
  require(std::ranges::all_of(projections, [](double weight) { return std::isfinite(weight); }),
          "a projection has a weight that is not finite");
  for (const double share : measurements.shares) require_between("a share", share, 0, 1);
  require(measurements.shares.empty() || measurements.kind != Measurements::Kind::masks ||
              std::ssize(measurements.shares) == masks.rows(),
          "the shares do not match the masks");
}

void check_parts_agree(const Design& design) {
  check_measurements(design.measurements);
  const Index n_outputs = design.n_outputs();
  require(design.n_readings() > 0 && n_outputs > 0, "the decoder is empty");
  require(design.column_names.empty() ||
              std::ssize(design.column_names) == design.measurements.n_columns,
          "the column names do not match the columns");
  require(std::ssize(design.output_names) == n_outputs ||
              (design.output_names.empty() && design.question != Question::label),
          "the output names do not match the decoder");
  require(design.question != Question::field || n_outputs == design.measurements.n_columns,
          "the decoder's field does not match the columns");
  design.decoder->check(design);
}

}  // namespace

// Names become labels, and notes hold the spectral axis and the stated accuracy, so it covers all.
std::string checksum_of(const Record& file) {
  std::uint64_t sum = 0;
  for (const std::string& key : file.keys()) {
    if (key != "checksum") sum = sum * 31 + file.at(key).checksum();
  }
  return std::to_string(sum);
}

std::string Design::to_json() const {
  require(decoder != nullptr, "the design is empty: fit or load one first");
  Record file = Record::of(*this);
  file.set("format", format_name);
  file.set("version", format_version);
  file.set("options", Record::parse(recipe.options));
  file.set("summary", summary);
  file.set("decoder", decoder->write());
  Record parsed_notes;
  for (const auto& [name, text] : notes) parsed_notes.set(name, Record::parse(text));
  file.set("notes", std::move(parsed_notes));
  file.set("checksum", checksum_of(file));
  return file.dump(1) + "\n";
}

void Design::save(const std::filesystem::path& path) const {
  const std::string text = to_json();
  require(text.size() <= max_design_bytes, "the design would take ", text.size(),
          " bytes, but the limit is ", max_design_bytes);
  write_file_atomically(path, text);
}

Design read_design(std::string_view text, const Task& (*find_task)(std::string_view name)) {
  Record file = Record::parse(text);
  require(file.has("format") && file.get<std::string>("format") == format_name,
          "this is not a fewsense design file");
  const int version = file.get<int>("version");
  require(version <= format_version, "the design file has version ", version,
          ", which is newer than the version ", format_version,
          " that this release reads; upgrade fewsense");
  require_between("the design file's version", version, 1, format_version);
  require(file.get<std::string>("checksum") == checksum_of(file),
          "the design file is damaged: its checksum does not match its contents");

  const Task& task = find_task(file.get<std::string>("task"));
  if (version == 1) migrate_format_1(file, task);

  auto design = file.as<Design>();
  design.summary = file.at("summary").as_options<Summary>();
  design.recipe.options = file.at("options").dump();
  for (const auto& [name, note] : file.get<std::map<std::string, Record>>("notes")) {
    design.notes[name] = note.dump();
  }
  require(design.question == task.question, "a ", task.name, " does not answer the question '",
          file.get<std::string>("question"), "'");
  design.decoder = task.read_decoder(file.at("decoder"));
  check_parts_agree(design);
  return design;
}

}  // namespace fewsense
