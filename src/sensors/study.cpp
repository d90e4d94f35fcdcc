#include "sensors/study.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "learning/imputer.hpp"
#include "learning/sampling.hpp"

namespace fewsense::sensors {
namespace {

// More rows than this no longer change which of them a few columns should be.
constexpr Index most_study_rows = 50'000;

Examples studied_rows(const Examples& all, const SensorOptions& options, const Context& context) {
  require(all.rows.rows() > 1, "the data has 1 sample, but choosing sensors needs at least two");
  Examples examples = sample_examples(all, most_study_rows, context.seed);
  examples.time_ordered |= options.time_ordered;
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

Study::Study(const Examples& all, const SensorOptions& options, Units units, const Context& context)
    : context(context),
      units(units),
      examples(studied_rows(all, options, context)),
      data(examples.rows, context, examples.column_names),
      rules(options, examples.column_names, data.missing(), context) {
  normalise(data, units);
  noise = scaled_noise(options, data);
  if (std::ranges::max(noise) > 0) noise_copies = 2 * std::clamp<Index>(2000 / n_rows(), 1, 16);
  fill_missing_cells(data, units == Units::shared, context);

  constexpr int n_folds = 5;
  folds = make_folds(examples, n_folds, context.seed);
  if (folds.empty() && !examples.groups.empty()) {
    folds_respect_groups = false;
    examples.groups.clear();
    folds = make_folds(examples, n_folds, context.seed);
  }
  // With one row for each class, there is nothing to hold out.
  if (folds.empty()) folds.push_back({index_range(n_rows()), index_range(n_rows())});
  const Index affordable = std::max<Index>(1, 100'000'000 / (n_rows() * data.cols()));
  for (Index tested = 0;
       tested < 600 && n_tuning_folds < std::min(affordable, std::ssize(folds));) {
    ++n_tuning_folds;
    tested += std::ssize(tuning_folds().front().test);
  }
}

void Study::expect_to_read(std::vector<Index> columns) const {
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

Matrix Study::cells(std::span<const Index> rows, std::span<const Index> columns) const {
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

Readings Study::readings(std::span<const Index> devices) const {
  const std::vector<Index> columns = rules.columns_of(devices);
  Readings readings{.values = cells(index_range(n_rows()), columns), .copies = noise_copies};
  for (const Index column : columns) {
    readings.noise.push_back(noise[column]);
    readings.mean.push_back(data.mean()[column]);
    readings.scale.push_back(data.scale()[column]);
  }
  const auto has_gaps = [&](Index column) { return data.missing()[column] > 0; };
  if (units == Units::own && std::ranges::any_of(columns, has_gaps)) {
    const Matrix raw = read_columns(examples.rows, columns, context);
    for (Index i = 0; i < n_rows(); ++i) readings.gappy.push_back(any_missing(raw.row(i)));
  }
  return readings;
}

void Study::record(const Ranking& ranking, Design& design) const {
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
  if (!folds_respect_groups) {
    design.warnings.emplace_back(
        "there are too few groups to hold any out, so the design's certainty holds only for these "
        "groups, not for new ones");
  }
}

std::vector<Index> Readings::prefer_whole(std::span<const Index> rows) const {
  std::vector<Index> whole(rows.begin(), rows.end());
  if (!gappy.empty()) std::erase_if(whole, [&](Index row) { return bool(gappy[row]); });
  if (4 * whole.size() < rows.size()) whole.assign(rows.begin(), rows.end());
  return whole;
}

Matrix Readings::as_read(std::span<const Index> rows, Stream stream) const {
  Matrix taken = take_rows(values, rows);
  return copies == 1 ? taken : noisy_copies(taken, noise, copies, stream);
}

Modes modes_for_sensors(const Study& study, std::optional<Index> n_modes, Index usual,
                        int max_rounds) {
  const Index most = std::min(study.n_rows(), study.data.cols());
  require(!n_modes || (*n_modes > 0 && *n_modes <= most), "n_modes is ", n_modes.value_or(0),
          ", but must be between 1 and ", most, " for ", study.n_rows(), " rows and ",
          study.data.cols(), " feature(s)");
  Modes modes =
      leading_modes(study.data, n_modes.value_or(std::min(usual, most)), study.context, max_rounds);
  require(!modes.singular_values.empty(),
          "every column is constant, so sensors would learn nothing");
  return modes;
}

Index steadiest_least(std::span<const double> losses) {
  const Index last = std::ssize(losses) - 1;
  std::vector<double> merits;
  for (Index i = 0; i <= last; ++i) {
    merits.push_back(-std::pow(losses[i], 3) * losses[std::max<Index>(0, i - 1)] *
                     losses[std::min(last, i + 1)]);
  }
  return argmax(merits);
}

Devices design_without_search(const Study& study, bool at_random) {
  const Rules& rules = study.rules;
  if (rules.reads_everything()) return rules.allowed;
  if (rules.count == std::ssize(rules.required)) return rules.required;
  if (!at_random) return {};
  Devices order =
      permutation(std::ssize(rules.allowed), Random(Stream(study.context.seed, "chance")));
  for (Index& device : order) device = rules.allowed[device];
  std::ranges::stable_partition(order, [&](Index device) {
    return std::ranges::any_of(rules.columns[device],
                               [&](Index column) { return study.data.variance()[column] > 0; });
  });
  return Search{rules, rules.allowed, study.context}.forward(nullptr, order);
}

}  // namespace fewsense::sensors
