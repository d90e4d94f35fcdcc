// The counts here follow python/fewsense/export/, against which a test checks them.

#include "pipeline/decoder_size.hpp"

#include <algorithm>

#include "core/require.hpp"
#include "pipeline/series.hpp"

namespace fewsense {
namespace {

constexpr Index double_bytes = 8;
/// Also those of a whole number and a pointer.
constexpr Index float_bytes = 4;

Index stage_bytes(const Standardiser& map) { return 2 * double_bytes * map.n_inputs(); }
Index stage_bytes(const NormalScores& map) { return 2 * double_bytes * map.knots.size(); }
Index stage_bytes(const LogCounts& map) { return double_bytes * std::ssize(map.limits.usual); }
Index stage_bytes(const CountShares&) { return 0; }
Index stage_bytes(const Linear& map) { return linear_bytes(map.n_inputs(), map.n_outputs()); }

Index stage_bytes(const RadialBasis& map) {
  return radial_basis_bytes(map.n_inputs(), map.centres.rows(), map.n_outputs());
}

Index stage_bytes(const Network& map) {
  Index bytes = 0;
  for (const Layer& layer : map.layers)
    bytes += layer_bytes(layer.weights.rows(), layer.weights.cols());
  return bytes;
}

Index stage_bytes(const Forest& map) {
  return float_bytes * (map.roots.size() + map.splits.size() + map.leaves.size());
}

Index limits_bytes(Index n_readings) { return 4 * double_bytes * n_readings; }
Index imputer_bytes(Index n_inputs) { return double_bytes * n_inputs * (n_inputs + 1); }
Index draws_bytes(Index n_drawn) { return float_bytes * n_completions / 2 * n_drawn; }
Index outputs_bytes(Index n_outputs) { return 2 * float_bytes * n_outputs; }

Index name_bytes(std::string_view name) { return std::ssize(name) + 1 + float_bytes; }

std::string reading_name(const Design& design, Index reading) {
  const Measurements& measurements = design.measurements;
  const std::vector<std::string>& names = design.column_names;
  if (measurements.kind == Measurements::Kind::sensors) {
    const Index column = measurements.sensors[reading];
    return names.empty() ? concat("x", column) : names[column];
  }
  if (const auto& candidates = design.summary.sensors.candidates; !candidates.empty())
    return concat("candidate_", candidates[reading]);
  if (measurements.kind == Measurements::Kind::projections) return concat("projection_", reading);
  // A mask of one column may go by that column's name.
  const auto mask = measurements.masks.row(reading);
  const bool is_named = !names.empty() && std::ranges::count(mask, 1) == 1;
  return std::ranges::max(
      {concat("mask_", reading), is_named ? names[std::ranges::find(mask, 1) - mask.begin()] : ""},
      {}, &std::string::size);
}

Index reading_names_bytes(const Design& design) {
  if (design.measurements.kind == Measurements::Kind::all_columns) return 0;
  Index bytes = 0;
  for (Index j = 0; j < design.n_readings(); ++j) bytes += name_bytes(reading_name(design, j));
  return bytes;
}

/// Four samples, and for each of some outputs its place, its tolerance and its four values.
Index self_test_bytes(const Design& design) {
  constexpr Index most_tested_outputs = 16;
  return float_bytes *
         (4 * design.n_readings() + 6 * std::min(design.n_outputs(), most_tested_outputs));
}

TableBytes design_bytes(const Design& design) {
  TableBytes bytes = design.decoder->table_bytes();
  bytes.fixed += reading_names_bytes(design) + self_test_bytes(design);
  for (const std::string& name : design.output_names) bytes.fixed += name_bytes(name);
  return bytes;
}

}  // namespace

Index layer_bytes(Index n_inputs, Index n_outputs) {
  return float_bytes * (n_inputs + 1) * n_outputs;
}

Index linear_bytes(Index n_inputs, Index n_outputs) {
  return double_bytes * (n_inputs + 1) * n_outputs;
}

Index radial_basis_bytes(Index n_inputs, Index n_centres, Index n_outputs) {
  const Index metric = n_centres > 0 ? n_inputs * n_inputs : 0;
  return linear_bytes(n_inputs, n_outputs) +
         double_bytes * (metric + n_centres * (n_inputs + n_outputs));
}

Index guard_bytes(Index n_readings, Index n_outputs) {
  // The standardiser has two numbers for each, and its bound for contradiction is a third.
  return limits_bytes(n_readings) + 3 * double_bytes * n_readings + imputer_bytes(n_readings) +
         draws_bytes(n_readings) + outputs_bytes(n_outputs);
}

Index table_bytes(const Map& map) {
  return std::visit([](const auto& stage) { return stage_bytes(stage); }, map.stage);
}

TableBytes table_bytes(const Stages& stages) {
  const Index n_readings = stages.transforms.front().n_inputs();
  const Index n_inputs = stages.reduction ? stages.reduction->n_sums() : n_readings;
  TableBytes bytes{.fixed = limits_bytes(n_readings) + table_bytes(stages.transforms.front()) +
                            double_bytes * n_inputs + draws_bytes(n_inputs)};
  if (stages.reduction) {
    const Index n_modes = std::ssize(stages.reduction->mode_variances);
    bytes.fixed += float_bytes * n_readings * n_inputs + double_bytes * (n_readings + n_modes) +
                   draws_bytes(n_modes);
  }
  if (stages.imputer) {
    bytes.fixed += imputer_bytes(n_inputs);
    for (const InputPredictor& predictor : stages.imputer->predictors)
      bytes.models += stage_bytes(predictor.model);
  }
  for (const std::span<const Map> maps : {std::span(stages.transforms).subspan(1),
                                          std::span(stages.features), std::span(stages.models)}) {
    for (const Map& map : maps) bytes.models += table_bytes(map);
  }
  if (stages.probabilities) bytes.fixed += 2 * double_bytes * stages.probabilities->n_outputs();
  if (stages.values) {
    const Values& values = *stages.values;
    bytes.fixed +=
        outputs_bytes(values.n_outputs()) + 3 * float_bytes * std::ssize(values.read.outputs);
    bytes.models +=
        float_bytes * values.patterns.size() + (values.noise ? stage_bytes(*values.noise) : 0);
  }
  return bytes;
}

TableBytes Pipeline::table_bytes() const { return fewsense::table_bytes(stages_); }

Index Series::table_bytes(Index n_readings) const {
  constexpr Index trusted_flags = 24 + 7 + 12;
  return trusted_flags + float_bytes * (n_readings + mode_patterns.size()) +
         double_bytes *
             (2 * history.n_averages() + calendar.size() * n_readings + mode_amounts.size());
}

TableBytes SeriesPipeline::table_bytes() const {
  TableBytes bytes = Pipeline::table_bytes();
  if (timed_) bytes.models += series_.table_bytes(n_readings()) + timed_->table_bytes().total();
  return bytes;
}

void check_decoder_size(std::optional<Index> cap, const Design& design) {
  if (!cap) return;
  const Index least = design_bytes(design).total();
  require(least <= *cap, "max_decoder_bytes is ", *cap, ", but the simplest decoder of ",
          design.n_readings(), " readings and ", design.n_outputs(), " outputs takes ", least,
          "; allow that many, or take fewer readings");
}

Design design_within(std::optional<Index> cap, const std::function<Design(Index room)>& design) {
  if (!cap) return design(any_room);
  require(*cap > 0, "max_decoder_bytes is ", *cap, ", but must be positive");
  // The first design has no cap, and shows how much is fixed. A third is needed only if that then
  // changes, as the sensors' names may, or if trees have more leaves than was foreseen.
  constexpr int most_attempts = 4;
  Index room = any_room;
  for (int attempt = 1;; ++attempt) {
    Design made = design(room);
    if (room == 0) check_decoder_size(cap, made);
    const TableBytes bytes = design_bytes(made);
    if (bytes.total() <= *cap) return made;
    const Index overshoot = std::max<Index>(0, bytes.models - room);
    room = std::min(room, *cap - bytes.fixed) - attempt * overshoot;
    if (room < 0 || attempt == most_attempts) room = 0;
  }
}

std::optional<Index> cap_for_readings(const Design& design) {
  const Record options = Record::parse(design.recipe.options);
  if (!options.has("max_decoder_bytes")) return {};
  const auto cap = options.get<std::optional<Index>>("max_decoder_bytes");
  if (!cap || *cap <= 0) return cap;
  return *cap - reading_names_bytes(design);
}

Index units_within(Index room, Index wanted, Index n_inputs, Index n_outputs) {
  constexpr Index least_units = 8;
  const Index count = (room - layer_bytes(0, n_outputs)) / layer_bytes(n_inputs + n_outputs, 1);
  // Fewer units than both the inputs and the outputs could not even do what a line does.
  if (count < std::min(wanted, std::max(least_units, std::min(n_inputs, n_outputs)))) return 0;
  return std::min(count, wanted);
}

Index centres_within(Index room, Index wanted, Index n_inputs, Index n_outputs) {
  constexpr Index least_centres = 12;
  const Index count = 1 + (room - radial_basis_bytes(n_inputs, 1, n_outputs)) /
                              (double_bytes * (n_inputs + n_outputs));
  return count < std::min(wanted, least_centres) ? 0 : std::min(count, wanted);
}

std::vector<Index> widths_within(Index room, Index n_inputs, Index wanted, Index n_outputs) {
  std::vector widths{n_inputs, units_within(room, wanted, n_inputs, n_outputs), n_outputs};
  std::erase(widths, 0);
  return widths;
}

ForestSettings forest_within(Index room, ForestSettings wanted, Index leaf_bytes) {
  // A tree has fewer splits than rows, and eight more are grown whenever `most_splits` is not
  // reached. So those eight get half of the room.
  const Index n_splits = (room - float_bytes * wanted.most_trees) / (4 * float_bytes + leaf_bytes);
  wanted.most_rows = std::clamp<Index>(n_splits / 16, 1, wanted.most_rows);
  wanted.most_splits = std::clamp<Index>(n_splits - 8 * wanted.most_rows, 1, wanted.most_splits);
  return wanted;
}

}  // namespace fewsense
