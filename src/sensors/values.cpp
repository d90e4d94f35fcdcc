// A field is reconstructed by regressing its leading modes on the readings, so the regressor and
// the reconstructor share one method.

#include <algorithm>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "design/usable.hpp"
#include "learning/bad_cells.hpp"
#include "sensors/catalogue.hpp"
#include "sensors/everything.hpp"
#include "sensors/field_scales.hpp"
#include "sensors/mode_posterior.hpp"
#include "sensors/options.hpp"
#include "sensors/qr.hpp"
#include "sensors/series_training.hpp"
#include "sensors/settings.hpp"
#include "sensors/value_search.hpp"
#include "sensors/value_training.hpp"

namespace fewsense::sensors {
namespace {

/// For very many readings, or a field that is read whole.
void decode_everything(Problem& problem, const Outputs& outputs, bool reads_field, Design& design) {
  const ReducedReadings sums(problem, reads_field);
  const auto [in_use, trial] =
      reads_field ? ValueChoice{{}, best_line(problem, sums.in_folds(), outputs.scores)}
                  : best_value_model(problem, sums.in_folds(), outputs.scores, false);
  record_everything(problem, design);
  design.decoder = sums.decoder(train_value_decoder(
      problem, outputs, in_use.of(problem, sums.in_all_rows()), trial, design.summary));
}

/// `fixed` is the design, unless it is to be searched for.
void design_for_values(const Pairs& pairs, Problem& problem, Outputs& outputs, const Devices& fixed,
                       Design& design) {
  const bool is_field = design.question == Question::field;
  const bool reads_everything = problem.rules.reads_everything();
  const bool reads_field = is_field && reads_everything && !pairs.has_own_field();
  problem.targets = outputs.leading_scores(problem.rules.expected_count());
  std::optional<SeriesTraining> series;
  if (pairs.timeline) series.emplace(pairs, problem, outputs);
  if (needs_reduction(problem) || reads_field) {
    decode_everything(problem, outputs, reads_field, design);
    if (series) series->add_to(design, {}, {}, outputs);
    return;
  }

  const Room whole = problem.room;
  if (pairs.has_times)
    problem.room = whole.for_rows_alone(expected_readings(problem.rules), outputs.scores.cols());

  // Sensors are chosen, and credited, for what the calendar cannot tell.
  const bool has_calendar = series && series->has_calendar();
  const Matrix anomalies = has_calendar ? series->anomalies(outputs.scores) : Matrix();
  if (has_calendar) {
    problem.known = series->known_part();
    problem.targets =
        Matrix(anomalies.view().block(0, 0, anomalies.rows(), problem.targets.cols()));
  }
  std::vector<Devices> designs;
  std::optional<ValueChoice> choice;
  if (fixed.empty()) {
    ValueProposal found = search_for_values(problem, has_calendar ? anomalies : outputs.scores,
                                            is_field, design.summary);
    problem.record(outputs.as_shares_of_all(problem, found.rankings.back()), design);
    for (Ranking& ranking : found.rankings) designs.push_back(std::move(ranking.devices));
    if (!has_calendar) choice = std::move(found.choice);
  } else if (designs = {fixed}; reads_everything) {
    record_everything(problem, design);
  } else {
    problem.record(outputs.gains_in_order(problem, fixed), design);
  }
  problem.known = {};

  if (!choice) {
    std::vector<Readings> in_folds(std::max<std::size_t>(1, designs.size() - 1));
    for (std::size_t f = 0; f < in_folds.size(); ++f) in_folds[f] = problem.readings(designs[f]);
    choice = best_value_model(problem, in_folds, outputs.scores, false);
  }
  const Readings readings = choice->in_use.of(problem, problem.readings(designs.back()))
                                .transformed(choice->trial.ranked);
  problem.set_decoder(
      train_value_decoder(problem, outputs, readings, choice->trial, design.summary), readings,
      outputs.variance(), design);
  if (!series) return;
  problem.room = {
      whole.bytes - design.decoder->table_bytes().models - series->table_bytes(design.n_readings()),
      whole.n_outputs, true};
  series->add_to(design, designs, choice->trial.loss, outputs);
}

/// Enough modes for what the sensors can see, in no more than about 200 MB.
Index usual_modes(const Problem& problem, Index n_outputs) {
  if (problem.rules.reads_everything()) return settings.field_modes;
  const Index count = problem.rules.expected_count();
  const Index wanted = std::max(3 * count, std::min<Index>(100, 2'000'000 / problem.n_rows()));
  return std::max(count, std::min(wanted, 20'000'000 / n_outputs));
}

/// The design that best fixes the amounts of the leading modes. What they leave is taken for noise.
Devices by_determinant(const Problem& problem, const Outputs& outputs,
                       std::optional<Index> n_modes) {
  const Rules& rules = problem.rules;
  const Index rank = std::min(outputs.scores.cols(), n_modes.value_or(expected_readings(rules)));
  Matrix weights = Matrix(outputs.scores.view().block(0, 0, problem.n_rows(), rank)).transposed();
  as_eigen(weights).rowwise().normalize();
  as_eigen(weights) /= std::sqrt(double(problem.n_rows()));
  Matrix responses = problem.data.combine_rows(weights, problem.context).transposed();
  const double left = std::max(1e-8, 1 - as_eigen(responses).rowwise().squaredNorm().mean());
  as_eigen(responses).array().colwise() /=
      (as_vector(problem.noise).array().square() + left).sqrt();
  const Matrix no_metric;
  ModePosterior empty(responses, no_metric, rules, problem.context);
  const Devices found = search_modes(responses, no_metric, rules, problem.context);
  return rank_devices(empty, found, std::ssize(rules.required)).devices;
}

/// The field that is wanted for each of the problem's rows, with its units on a par.
CentredData wanted_field(const Pairs& pairs, const Problem& problem, const Scaling& scaling) {
  if (!pairs.has_own_field()) return problem.data;
  std::vector<std::string> said_already;
  const Examples rows = without_bad_cells({.rows = pairs.field(problem), .time_ordered = true},
                                          problem.context, said_already);
  CentredData field(rows.rows, problem.context);
  field.set_scale(scaling(field.variance(), said_already));
  fill_missing_cells(field, true, problem.context);
  return field;
}

void warn_of_a_model(const Data& table, const Context& context, Design& design) {
  const TableKind kind = guess_table_kind(table, context);
  if (kind == TableKind::snapshots) return;
  design.warnings.emplace_back(
      kind == TableKind::modes
          ? "the rows look like mode shapes, but were taken for snapshots; if they are modes, use "
            "fit_modes, or --modes on the command line"
          : "the table looks like a covariance, but its rows were taken for snapshots; if it is "
            "one, use fit_covariance, or --covariance on the command line");
}

Design design_for_targets(const Examples& given, const SensorRegressorOptions& options, Index room,
                          const Context& context) {
  Pairs pairs(given, options, options.horizon.value_or(""), context);
  Examples& examples = pairs.examples;
  Design design =
      begin_learning("sensor_regressor", Record::of(options), Question::targets, examples, context);
  design.warnings.insert(design.warnings.end(), pairs.warnings.begin(), pairs.warnings.end());
  require(!examples.targets.empty(), "predicting quantities needs targets for each row");
  check_values(examples.targets, {}, "the table of targets", context, examples.output_names);
  Problem problem(examples, options, Units::own, context);
  CentredData targets(problem.examples.targets, context);
  normalise(targets, Units::own);
  problem.room = {room, targets.cols()};
  const Index n_modes = std::max<Index>(256, usual_modes(problem, targets.cols()));
  Outputs outputs(targets, leading_modes(targets, n_modes, context), context);
  const bool at_random = options.method == SensorRegressorOptions::Method::random;
  design_for_values(pairs, problem, outputs, design_without_search(problem, at_random), design);
  record_catalogue(given, options.catalogue, design);
  return design;
}

Design design_for_field(const Examples& given, const SensorReconstructorOptions& options,
                        Index room, const Context& context) {
  using Method = SensorReconstructorOptions::Method;
  Pairs pairs(given, options, options.horizon.value_or(""), context);
  Design design = begin_learning("sensor_reconstructor", Record::of(options), Question::field,
                                 pairs.examples, context);
  design.warnings.insert(design.warnings.end(), pairs.warnings.begin(), pairs.warnings.end());
  warn_of_a_model(given.rows, context, design);
  SensorOptions limits = options;
  if (options.method == Method::qr && !limits.n_sensors && !limits.budget)
    limits.n_sensors = options.n_modes;
  const Scaling scaling = [&](std::span<const double> variances, auto& warnings) {
    return field_scales(variances, options, warnings);
  };
  const bool reads_columns = options.catalogue.empty();
  Problem problem(pairs.examples, limits, reads_columns ? Units::shared : Units::own, context,
                  reads_columns ? scaling : Scaling());
  CentredData field = wanted_field(pairs, problem, scaling);
  problem.room = {room, field.cols()};
  const std::vector<double> scales = field.scale();
  field.set_scale(weighted_scales(scales, options.weights, given.column_names));
  design.summary.column_means = field.valid_means();
  design.summary.column_weights = error_weights(scales, options.weights);
  if (options.method == Method::qr && !problem.rules.reads_everything()) {
    require(!pairs.has_own_field(), "method 'qr' takes neither a horizon nor a catalogue");
    design_by_qr(problem, options.n_modes, design);
    return design;
  }

  const Index n_modes = usual_modes(problem, field.cols());
  Outputs outputs(field, modes_for_sensors(field, options.n_modes, n_modes, context, 2), context);
  Devices fixed = design_without_search(problem, options.method == Method::random);
  if (fixed.empty() && options.criterion == SensorReconstructorOptions::Criterion::determinant) {
    fixed = by_determinant(problem, outputs, options.n_modes);
    design.summary.search = "determinant";
  }
  design_for_values(pairs, problem, outputs, fixed, design);
  record_catalogue(given, options.catalogue, design);
  return design;
}

}  // namespace
}  // namespace fewsense::sensors

namespace fewsense {

Design design_sensor_regressor(const Examples& examples, const SensorRegressorOptions& options,
                               const Context& context) {
  return design_within(options.max_decoder_bytes, [&](Index room) {
    return sensors::design_for_targets(examples, options, room, context);
  });
}

Design design_sensor_reconstructor(const Examples& examples,
                                   const SensorReconstructorOptions& options,
                                   const Context& context) {
  return design_within(options.max_decoder_bytes, [&](Index room) {
    return sensors::design_for_field(examples, options, room, context);
  });
}

}  // namespace fewsense
