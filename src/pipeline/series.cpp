#include "pipeline/series.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/require.hpp"
#include "core/workspace.hpp"

namespace fewsense {

SeriesPipeline::SeriesPipeline(Stages alone, Series series)
    : Pipeline(std::move(alone)), series_(std::move(series)) {
  series_.history.check();
  require_between("the step", series_.step, 1e-300, 1e200);
  require_between("the horizon", series_.horizon, 0, 1e300);
  require(series_.calendar.is_valid(), "the decoder's calendar has the wrong number of terms");
  const Index n_modes = series_.mode_amounts.cols();
  require(
      stages().values && n_modes > 0 && series_.mode_amounts.rows() == series_.calendar.size() &&
          series_.mode_patterns.rows() == n_modes && series_.mode_patterns.cols() == n_outputs(),
      "the decoder's calendar does not fit its outputs");
  if (!series_.stages) return;
  timed_ = std::make_shared<Pipeline>(*std::exchange(series_.stages, {}));
  const Index n_mode_inputs =
      timed_->n_readings() - n_readings() * (1 + series_.history.n_averages());
  require(timed_->stages().values && timed_->n_outputs() == n_outputs() && 0 <= n_mode_inputs &&
              n_mode_inputs <= n_modes && series_.usual_readings.cols() == n_readings() &&
              series_.usual_readings.rows() == series_.calendar.size(),
          "the decoder's stages for a series do not fit its readings");
}

std::shared_ptr<const Decoder> SeriesPipeline::read(const Record& record) {
  if (!record.has("series")) return Pipeline::read(record);
  return std::make_shared<SeriesPipeline>(record.as<Stages>(), record.get<Series>("series"));
}

Record SeriesPipeline::write() const {
  Record series = Record::of(series_);
  if (timed_) series.set("stages", timed_->write());
  Record record = Pipeline::write();
  record.set("series", std::move(series));
  return record;
}

Index SeriesPipeline::series_workspace_size() const {
  return std::max(
      {workspace_size(), timed_ ? timed_->workspace_size() : 0, series_.calendar.size()});
}

void SeriesPipeline::kill_stuck(std::span<double> readings, std::span<double> latest,
                                std::span<double> repeats) const {
  const auto longest = longest_runs();
  const auto are_alike = [](double a, double b) { return !(a < b || a > b); };
  const bool any_changed = !std::ranges::equal(readings, latest, are_alike);
  for (Index j = 0; j < std::ssize(longest); ++j) {
    repeats[j] = readings[j] == latest[j] ? repeats[j] + double(any_changed) : 0;
    latest[j] = readings[j];
    if (longest[j] > 0 && repeats[j] >= double(longest[j])) readings[j] = NAN;
  }
}

SeriesPipeline::Step SeriesPipeline::advance(double time, std::span<double> readings,
                                             std::span<double> state, std::span<double> inputs,
                                             std::span<double> amounts,
                                             std::span<double> workspace) const {
  if (std::isnan(time)) return {screen(readings, workspace)};
  const Index n = n_readings();
  if (time < state[0]) std::ranges::fill(state, NAN);
  take(state, 1)[0] = time;
  const auto latest = take(state, n);
  kill_stuck(readings, latest, take(state, n));
  const bool is_familiar = screen(readings, workspace);
  const Calendar& calendar = series_.calendar;
  if (!calendar.trusts(time) || !calendar.trusts(time + series_.horizon)) return {is_familiar};

  const auto features = take(workspace, calendar.size());
  const auto set_product = [&](const Matrix& weights, std::span<double> out) {
    std::ranges::fill(out, 0.0);
    add_product(as_row(features), weights, as_row(out));
  };
  calendar.apply(time, features);
  const auto anomalies = take(inputs, n);
  set_product(series_.usual_readings, anomalies);
  std::ranges::transform(readings, anomalies, anomalies.begin(), std::minus());
  series_.history.advance(time, anomalies, state, take(inputs, n * series_.history.n_averages()));
  if (series_.horizon > 0) calendar.apply(time + series_.horizon, features);
  set_product(series_.mode_amounts, amounts);
  std::ranges::copy(amounts.first(inputs.size()), inputs.begin());
  return {is_familiar, true};
}

const SeriesPipeline* series_pipeline(const Design& design) {
  return dynamic_cast<const SeriesPipeline*>(design.decoder.get());
}

}  // namespace fewsense
