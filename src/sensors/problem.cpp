#include "sensors/problem.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "design/usable.hpp"
#include "learning/bad_cells.hpp"
#include "learning/sampling.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {
namespace {

Examples training_rows(const Examples& all, const Context& context,
                       std::vector<std::string>& warnings) {
  require(all.rows.rows() > 1, "the data has 1 sample, but choosing sensors needs at least two");
  const Examples sample = sample_examples(all, settings.most_rows, context.seed);
  Examples examples = answered_rows(without_bad_cells(sample, context, warnings), warnings);
  require(examples.rows.rows() > 1, "fewer than two rows have all their targets");
  return examples;
}

std::vector<double> scaled_noise(const SensorOptions& options, const CentredData& data) {
  const Index n_given = std::ssize(options.noise);
  require(n_given <= 1 || n_given == data.cols(), "noise has ", n_given,
          " values, but needs one, or one for each of the ", data.cols(), " columns");
  std::vector<double> noise(data.cols());
  for (Index j = 0; j < data.cols() && n_given > 0; ++j) {
    const double deviation = options.noise[j % n_given];
    require_between("noise", deviation, 0, 1e30);
    // Beyond this a column says nothing, and its square would overflow a float.
    noise[j] = std::min(1e6, deviation * data.scale()[j]);
  }
  return noise;
}

}  // namespace

void normalise(CentredData& data, Units units) {
  const double mean_variance = as_vector(data.variance()).mean();
  std::vector<double> scale(data.cols());
  for (Index j = 0; j < data.cols(); ++j) {
    const double variance = units == Units::own ? data.variance()[j] : mean_variance;
    scale[j] = variance > 1e-60 ? 1 / std::sqrt(variance) : 0;
  }
  data.set_scale(std::move(scale));
}

Problem::Problem(const Examples& all, const SensorOptions& options, Units units,
                 const Context& context, const Scaling& scaling)
    : context(context),
      units(units),
      examples(training_rows(all, context, warnings)),
      data(examples.rows, context, examples.column_names),
      rules(options, examples.column_names, data.missing(), context),
      validation(examples, settings.enough_held_out, context.seed,
                 settings.most_tuning_cells / (n_rows() * data.cols())) {
  normalise(data, units);
  if (scaling) data.set_scale(scaling(data.variance(), warnings));
  noise = scaled_noise(options, data);
  if (std::ranges::max(noise) > 0)
    noise_copies = 2 * std::clamp<Index>(settings.noisy_rows / 2 / n_rows(), 1, 16);
  fill_missing_cells(data, units == Units::shared, context);
  validation.add_warnings(warnings);
}

void Problem::expect_to_read(std::vector<Index> columns) {
  constexpr Index large_table = 100'000'000;
  std::ranges::sort(columns);
  columns.erase(std::ranges::unique(columns).begin(), columns.end());
  if (examples.rows.is_sparse() || n_rows() * data.cols() < large_table ||
      20 * std::ssize(columns) > data.cols()) {
    return;
  }
  kept_cells_ = data.read_columns(columns, context);
  kept_columns_ = std::move(columns);
}

Matrix Problem::cells(std::span<const Index> rows, std::span<const Index> columns) const {
  Matrix found = whole_cells(rows, columns);
  if (known.basis.empty()) return found;
  const Matrix loadings = read_columns(known.loadings, columns, context);
  multiply(context, take_rows(known.basis, rows), loadings, found, -1.0, 1.0);
  return found;
}

Matrix Problem::whole_cells(std::span<const Index> rows, std::span<const Index> columns) const {
  std::vector<Index> places;
  for (const Index column : columns) {
    const auto place = std::ranges::lower_bound(kept_columns_, column);
    if (place == kept_columns_.end() || *place != column) break;
    places.push_back(place - kept_columns_.begin());
  }
  if (places.empty() || places.size() < columns.size()) {
    return data.select_rows(rows).read_columns(columns, context);
  }
  return read_columns(Data(kept_cells_).select_rows(rows), places, context);
}

Readings Problem::readings(std::span<const Index> devices) const {
  const std::vector<Index> columns = rules.columns_of(devices);
  Readings readings{
      .values = cells(index_range(n_rows()), columns), .copies = noise_copies, .columns = columns};
  for (const Index column : columns) readings.noise.push_back(noise[column]);
  readings.is_skewed = units == Units::own && room.holds_ranks(std::ssize(columns)) &&
                       !skewed_columns(readings.values).empty();
  const auto has_gaps = [&](Index column) { return data.missing()[column] > 0; };
  if (units == Units::own && std::ranges::any_of(columns, has_gaps)) {
    const Matrix raw = read_columns(examples.rows, columns, context);
    for (Index i = 0; i < n_rows(); ++i) readings.gappy.push_back(any_missing(raw.row(i)));
  }
  return readings;
}

Stages Problem::input_stages(const Readings& readings, std::optional<double> ridge) const {
  const Stream stream(context.seed, "training noise");
  const Matrix inputs = readings.as_read(index_range(n_rows()), stream);
  Stages stages{.imputer = Imputer::fit(inputs, context, ridge)};
  if (examples.time_ordered) {
    const Split& last = validation.folds().back();
    stages.imputer->allow_for_drift(readings.as_read(last.train, stream),
                                    readings.as_read(last.test, stream), context, ridge);
  }
  if (readings.columns.empty()) return stages;
  Standardiser standardiser;
  std::vector<double> raw_noise;
  for (const Index column : readings.columns) {
    const double scale = data.scale()[column];
    standardiser.mean.push_back(data.mean()[column]);
    standardiser.scale.push_back(scale);
    raw_noise.push_back(scale > 0 ? noise[column] / scale : 0);
  }
  stages.limits = Limits::fit(read_columns(examples.rows, readings.columns, context), raw_noise);
  stages.transforms = {{std::move(standardiser)}};
  if (readings.ranks) stages.transforms.push_back({*readings.ranks});
  return stages;
}

void Problem::set_decoder(Stages stages, const Readings& readings, double uncertainty,
                          Design& design) const {
  const auto decoder = std::make_shared<Pipeline>(std::move(stages));
  design.decoder = decoder;
  record_losses(*decoder, readings, 1, uncertainty, design.summary);
}

void Problem::record_losses(const Pipeline& decoder, const Readings& readings, Index n_each,
                            double uncertainty, Summary& summary) const {
  if (summary.gains.empty()) return;
  const std::vector<Index>& ranks = summary.sensors.devices;
  std::vector<std::vector<Index>> devices(ranks.back() + 1);
  for (Index input = 0; input < n_each * std::ssize(ranks); ++input)
    devices[ranks[input % std::ssize(ranks)]].push_back(input);
  const Stream stream(context.seed, "losses");
  const Index n_tried = std::clamp<Index>(settings.loss_trials / std::ssize(devices), 50, 500);
  Readings once = readings;
  once.copies = std::min<Index>(2, readings.copies);
  const Matrix inputs =
      once.as_read(sample_rows(index_range(n_rows()), {}, n_tried, stream.at(0)), stream.at(1));
  const std::vector<double> losses = decoder.losses_without(devices, inputs, context);
  summary.losses.clear();
  for (const Index rank : ranks) {
    summary.losses.push_back(losses[rank] / (uncertainty + 1e-100) * double(n_each) /
                             double(devices[rank].size()));
  }
}

void Problem::record(const Ranking& ranking, Design& design) const {
  record_ranking(rules, ranking, design);
  design.warnings.insert(design.warnings.end(), warnings.begin(), warnings.end());
}

void record_ranking(const Rules& rules, const Ranking& ranking, Design& design) {
  design.measurements.kind = Measurements::Kind::sensors;
  design.measurements.sensors = rules.columns_of(ranking.devices);
  Summary& summary = design.summary;
  const bool has_costs = std::ranges::max(rules.costs) > 0;
  for (Index rank = 0; rank < std::ssize(ranking.devices); ++rank) {
    const Index device = ranking.devices[rank];
    const Index size = std::ssize(rules.columns[device]);
    const auto share_out = [&](double total, std::vector<double>& values) {
      values.insert(values.end(), size, total / double(size));
    };
    summary.sensors.devices.insert(summary.sensors.devices.end(), size, rank);
    if (!ranking.gains.empty()) share_out(ranking.gains[rank], summary.gains);
    if (has_costs) share_out(rules.costs[device], summary.sensors.costs);
  }
}

Modes modes_for_sensors(const CentredData& data, std::optional<Index> n_modes, Index usual,
                        const Context& context, int max_rounds) {
  const Index most = std::min(data.rows(), data.cols());
  require(!n_modes || (*n_modes > 0 && *n_modes <= most), "n_modes is ", n_modes.value_or(0),
          ", but must be between 1 and ", most, " for ", data.rows(), " rows and ", data.cols(),
          " feature(s)");
  Modes modes = leading_modes(data, n_modes.value_or(std::min(usual, most)), context, max_rounds);
  require(!modes.singular_values.empty(),
          "every column is constant, so sensors would learn nothing");
  return modes;
}

Devices design_without_search(const Problem& problem, bool at_random) {
  const Rules& rules = problem.rules;
  if (rules.reads_everything()) return rules.allowed;
  if (rules.count == std::ssize(rules.required)) return rules.required;
  if (!at_random) return {};
  Devices order =
      permutation(std::ssize(rules.allowed), Random(Stream(problem.context.seed, "chance")));
  for (Index& device : order) device = rules.allowed[device];
  std::ranges::stable_partition(order, [&](Index device) {
    return std::ranges::any_of(rules.columns[device],
                               [&](Index column) { return problem.data.variance()[column] > 0; });
  });
  return Search{rules, rules.allowed, problem.context}.forward(nullptr, order);
}

}  // namespace fewsense::sensors
