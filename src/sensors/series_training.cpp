#include "sensors/series_training.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "learning/moments.hpp"
#include "sensors/series_settings.hpp"
#include "sensors/value_training.hpp"

namespace fewsense::sensors {
namespace {

std::vector<double> times_at(const Pairs& pairs, std::span<const Index> positions, double later) {
  std::vector<double> times(positions.size());
  as_vector(times) = as_vector(pairs.timeline->times)(positions).array() + later;
  return times;
}

Series series_with_calendar(const Pairs& pairs, const Problem& problem, const Matrix& scores) {
  Series series{
      .takes_dates = pairs.has_dates, .step = pairs.timeline->step, .horizon = pairs.horizon};
  if (!pairs.has_dates) return series;
  const Index n_scores = std::min(scores.cols(), series_settings.most_calendar_scores);
  series.calendar = choose_calendar(times_at(pairs, Pairs::positions(problem), pairs.horizon),
                                    pairs.timeline->step,
                                    Matrix(scores.view().block(0, 0, scores.rows(), n_scores)),
                                    problem.validation.folds(), problem.context);
  series.calendar.trust_near(pairs.timeline->times);
  return series;
}

/// No history first.
std::vector<History> histories_to_try(const Timeline& timeline, Index n_readings) {
  constexpr auto& settings = series_settings;
  std::vector<History> histories(1);
  if (n_readings > settings.most_remembered_readings) return histories;
  for (const auto& speeds : settings.speeds) {
    History& history = histories.emplace_back();
    history.longest_step = std::max(settings.bridged_steps * timeline.step,
                                    settings.bridged_factor * timeline.longest_usual_step);
    for (const double n_steps : speeds) {
      history.time_constants.push_back(n_steps * timeline.step);
      history.least_weights.push_back(1 -
                                      std::exp(-std::min(2.9, settings.warm_up_steps / n_steps)));
    }
  }
  return histories;
}

/// The calendar's modes enter a model at the size of the anomalies, which share its ridge.
double typical_size(const Matrix& anomalies) {
  return as_eigen(anomalies).norm() / std::sqrt(double(anomalies.size()));
}

}  // namespace

SeriesTraining::SeriesTraining(const Pairs& pairs, const Problem& problem, const Outputs& outputs)
    : pairs_(pairs),
      problem_(problem),
      positions_(Pairs::positions(problem)),
      series_(series_with_calendar(pairs, problem, outputs.scores)),
      now_(series_.calendar, times_at(pairs, positions_, 0), pairs.timeline->step,
           problem.validation.folds(), problem.context),
      then_(series_.calendar, times_at(pairs, positions_, pairs.horizon), pairs.timeline->step,
            problem.validation.folds(), problem.context),
      score_coefficients_(then_.coefficients(outputs.scores)) {
  const Context& context = problem.context;
  const Matrix expected = product(context, then_.features(), score_coefficients_.back());
  const Eigenpairs modes = symmetric_eigen(second_moments(expected, context));
  const double left = std::max(0.0, outputs.variance() - as_vector(modes.values).sum());
  const Index n_modes = std::min(series_.calendar.size(), n_significant(modes.values, 1e-3 * left));
  const auto axes = modes.vectors.view().row_range(0, n_modes);
  series_.mode_amounts = product(context, score_coefficients_.back(), transpose(axes));
  series_.mode_patterns = outputs.patterns(axes, context);
  if (!has_calendar()) return;
  mode_inputs_ =
      product(context, expected,
              transpose(axes.row_range(0, std::min(n_modes, series_settings.calendar_inputs))));
  mode_deviation_ = std::sqrt(modes.values[0]) + 1e-100;
  as_eigen(mode_inputs_) /= mode_deviation_;
}

KnownPart SeriesTraining::known_part() const {
  KnownPart known{now_.basis()};
  known.loadings =
      problem_.data.combine_rows(FloatMatrix(known.basis.view()).transposed(), problem_.context);
  return known;
}

Matrix SeriesTraining::anomalies(Matrix scores) const {
  multiply(problem_.context, then_.features(), score_coefficients_.back(), scores, -1.0, 1.0);
  const Matrix axes = symmetric_eigen(second_moments(scores, problem_.context)).vectors;
  return product(problem_.context, scores, transpose(axes));
}

SeriesTraining::Sensed SeriesTraining::sense(const Devices& devices) const {
  const Context& context = problem_.context;
  Sensed sensed{problem_.rules.columns_of(devices)};
  const std::vector<Index>& columns = sensed.columns;
  Matrix cells = problem_.cells(index_range(problem_.n_rows()), columns);
  const std::vector<Matrix> usual = now_.coefficients(cells);
  sensed.usual = usual.back();
  sensed.filled = now_.held_out_anomalies(std::move(cells), usual);

  const Limits limits = Limits::fit(read_columns(problem_.examples.rows, columns, context));
  sensed.in_series = read_columns(pairs_.series, columns, context);
  std::vector<double> features(series_.calendar.size());
  const Stream stream(context.seed, "series noise");
  for (Index position = 0, row = 0; position < sensed.in_series.rows(); ++position) {
    while (row + 1 < std::ssize(positions_) && positions_[row] < position) ++row;
    const auto sample = sensed.in_series.row(position);
    for (Index j = 0; j < std::ssize(columns); ++j) {
      const Index column = columns[j];
      if (limits.is_impossible(j, sample[j])) sample[j] = NAN;
      sample[j] = (sample[j] - problem_.data.mean()[column]) * problem_.data.scale()[column];
      if (problem_.noise[column] > 0)
        sample[j] += problem_.noise[column] * Random(stream.at(position).at(column)).normal();
    }
    series_.calendar.apply(pairs_.timeline->times[position], features);
    as_vector(features) *= -1;
    add_product(as_row(std::span(features)), usual[now_.unseen_by(row)], as_row(sample));
  }
  return sensed;
}

Readings SeriesTraining::inputs(const Sensed& sensed, const History& history) const {
  const Timeline& timeline = *pairs_.timeline;
  const Index n = std::ssize(sensed.columns);
  const Index n_sensed = n * (1 + history.n_averages());
  const Index n_rows = problem_.n_rows();
  Readings readings{.values = Matrix(n_rows, n_sensed + mode_inputs_.cols()),
                    .noise = std::vector<double>(n_sensed + mode_inputs_.cols()),
                    .gappy = std::vector<bool>(n_rows)};
  std::vector<double> state(n * history.state_size());
  std::vector<double> sample(n_sensed);
  for (Index position = 0, row = 0; row < n_rows; ++position) {
    if (timeline.starts_run[position] != 0) std::ranges::fill(state, NAN);
    const auto anomalies = sensed.in_series.row(position);
    std::ranges::copy(anomalies, sample.begin());
    history.advance(timeline.times[position], anomalies, state, std::span(sample).subspan(n));
    for (; row < n_rows && positions_[row] == position; ++row) {
      readings.gappy[row] = any_missing(sample);
      for (Index k = 0; k < n_sensed; ++k) {
        readings.values(row, k) = std::isnan(sample[k]) ? sensed.filled(row, k % n) : sample[k];
      }
    }
  }
  if (!mode_inputs_.empty()) {
    as_eigen(readings.values).rightCols(mode_inputs_.cols()) =
        typical_size(sensed.filled) * as_eigen(mode_inputs_);
  }
  readings.is_skewed = problem_.units == Units::own &&
                       problem_.room.holds_ranks(readings.values.cols()) &&
                       !skewed_columns(sensed.filled).empty();
  return readings;
}

Index SeriesTraining::table_bytes(Index n_readings) const {
  Series longest = series_;
  longest.history = histories_to_try(*pairs_.timeline, n_readings).back();
  return longest.table_bytes(n_readings);
}

std::vector<History> SeriesTraining::histories_in_room(Index n_readings, Index n_modes) const {
  std::vector<History> histories = histories_to_try(*pairs_.timeline, n_readings);
  std::erase_if(histories, [&](const History& history) {
    const Index n_inputs = n_readings * (1 + history.n_averages()) + mode_inputs_.cols();
    return !problem_.room.for_values(problem_.room.left_by(n_inputs), n_modes).holds_line;
  });
  return histories;
}

// A line chooses the speeds. Where a kernel then does far better, it chooses them again itself.
SeriesTraining::Candidate SeriesTraining::best_history(std::span<const History> histories,
                                                       std::span<const Sensed> in_folds,
                                                       const Matrix& scores) const {
  const auto try_history = [&](Index h, const auto& best_model) {
    std::vector<Readings> readings;
    readings.reserve(in_folds.size());
    for (const Sensed& sensed : in_folds) readings.push_back(inputs(sensed, histories[h]));
    return Candidate{histories[h], best_model(problem_, readings, scores)};
  };
  std::vector<Candidate> candidates(histories.size());
  const auto least_loss = [&] {
    const auto loss = [](const Candidate& candidate) { return candidate.trial.loss.mean(); };
    return std::ranges::min_element(candidates, {}, loss) - candidates.begin();
  };
  parallel_for(problem_.context, std::ssize(histories),
               [&](Index h) { candidates[h] = try_history(h, best_line); });
  const Index first = least_loss();
  candidates[first] = try_history(first, best_ridge);
  if (!candidates[first].trial.is_curved) return candidates[first];
  parallel_for(problem_.context, std::ssize(histories), [&](Index h) {
    if (h != first) candidates[h] = try_history(h, best_ridge);
  });
  return candidates[least_loss()];
}

Stages SeriesTraining::train(const Sensed& sensed, const Candidate& candidate,
                             const Outputs& outputs, Summary& summary) const {
  const Readings readings = inputs(sensed, candidate.history).transformed(candidate.trial.ranked);
  Stages stages = train_value_decoder(problem_, outputs, readings, candidate.trial, summary);
  // The readings have been screened already, and an unusual past is no fault of theirs.
  stages.imputer->contradiction.clear();
  stages.imputer->familiar_ratio = INFINITY;
  Standardiser standardiser{std::vector<double>(readings.values.cols())};
  for (Index k = 0; k <= candidate.history.n_averages(); ++k) {
    for (const Index j : sensed.columns) standardiser.scale.push_back(problem_.data.scale()[j]);
  }
  for (Index m = 0; m < mode_inputs_.cols(); ++m) {
    standardiser.scale.push_back(typical_size(sensed.filled) / mode_deviation_);
  }
  stages.transforms = {{std::move(standardiser)}};
  if (readings.ranks) stages.transforms.push_back({*readings.ranks});
  problem_.record_losses(Pipeline(stages), readings, 1 + candidate.history.n_averages(),
                         outputs.variance(), summary);
  return stages;
}

void SeriesTraining::add_to(Design& design, std::span<const Devices> designs,
                            const HeldOutLoss& alone, Outputs& outputs) const {
  Series series = series_;
  Summary& summary = design.summary;
  const std::vector<History> histories =
      histories_in_room(design.n_readings(), outputs.scores.cols());
  std::vector<Sensed> sensed(pairs_.has_times && !histories.empty() ? designs.size() : 0);
  if (pairs_.has_times && !designs.empty() &&
      histories.size() < histories_to_try(*pairs_.timeline, design.n_readings()).size()) {
    design.warnings.push_back(concat("max_decoder_bytes leaves no room for ",
                                     histories.empty() ? "the calendar or " : "",
                                     "earlier readings"));
  }
  parallel_for(problem_.context, std::ssize(sensed),
               [&](Index i) { sensed[i] = sense(designs[i]); });
  if (!sensed.empty()) {
    outputs.scores = then_.held_out_anomalies(std::move(outputs.scores), score_coefficients_);
    const Candidate best = best_history(
        histories, std::span(sensed).first(std::max<std::size_t>(1, sensed.size() - 1)),
        outputs.scores);
    const bool has_history = best.history.n_averages() > 0;
    if ((has_calendar() || has_history) && best.trial.loss.mean() < alone.mean()) {
      summary.settings.erase("sharpness");
      series.history = best.history;
      series.stages = train(sensed.back(), best, outputs, summary);
      series.usual_readings = sensed.back().usual;
      for (Index j = 0; const Index column : sensed.back().columns) {
        const double scale = problem_.data.scale()[column];
        as_eigen(series.usual_readings).col(j) *= scale > 0 ? 1 / scale : 0;
        series.usual_readings(0, j++) += problem_.data.mean()[column];
      }
      summary.decoder += concat(", with ", has_calendar() ? "the calendar" : "",
                                has_calendar() && has_history ? " and " : "",
                                has_history ? "earlier readings" : "");
      if (has_history) summary.settings["memory"] = best.history.time_constants.back();
    }
  }
  summary.settings["calendar_terms"] = double(series.calendar.size() - 1);
  design.decoder = std::make_shared<SeriesPipeline>(
      dynamic_cast<const Pipeline&>(*design.decoder).stages(), std::move(series));
}

}  // namespace fewsense::sensors
