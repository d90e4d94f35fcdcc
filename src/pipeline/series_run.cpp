#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "design/timeline.hpp"
#include "fewsense/series.hpp"
#include "pipeline/series.hpp"

namespace fewsense {
namespace {

/// Null if the design's answers do not depend on times.
const SeriesPipeline* timed_pipeline(const Design& design) {
  const SeriesPipeline* const pipeline = series_pipeline(design);
  return pipeline != nullptr && pipeline->timed() ? pipeline : nullptr;
}

void check_times(const Design& design, const Times& times, Index n_rows) {
  require(std::ssize(times.values) == n_rows, "there are ", times.values.size(), " times for ",
          n_rows, " rows");
  require(std::ranges::none_of(times.values, [](double time) { return std::isinf(time); }),
          "a time is infinite");
  const SeriesPipeline* const pipeline = series_pipeline(design);
  if (pipeline == nullptr || all_missing(times.values)) return;
  const auto kind = [](bool are_dates) { return are_dates ? "dates" : "plain numbers"; };
  require(times.are_dates == pipeline->series().takes_dates, "the times are ",
          kind(times.are_dates), ", but the design was fitted with ", kind(!times.are_dates));
}

}  // namespace

bool takes_times(const Design& design) { return series_pipeline(design) != nullptr; }

double horizon_of(const Design& design) {
  return takes_times(design) ? series_pipeline(design)->series().horizon : 0;
}

SeriesRun::SeriesRun(const Design& design)
    : design_{.question = design.question, .decoder = design.decoder} {
  Index room = design.n_readings();
  if (const SeriesPipeline* const pipeline = timed_pipeline(design)) {
    state_.resize(pipeline->state_size());
    room += pipeline->timed()->n_readings() + pipeline->series().mode_amounts.cols() +
            pipeline->series_workspace_size();
  } else {
    room += design.decoder->workspace_size();
  }
  workspace_.resize(room);
  restart();
}

void SeriesRun::restart() { std::ranges::fill(state_, NAN); }

void SeriesRun::update(double time, std::span<const double> readings, std::span<double> values,
                       std::span<double> deviations) {
  const Decoder& decoder = *design_.decoder;
  require(std::ssize(readings) == decoder.n_readings() && std::ssize(values) == decoder.n_outputs(),
          "the design takes ", decoder.n_readings(), " readings and gives ", decoder.n_outputs(),
          " values, not ", readings.size(), " and ", values.size());
  require(deviations.empty() || (deviations.size() == values.size() && decoder.gives_deviations()),
          "deviations must be empty, or have room for each one that the design gives");
  require(!std::isinf(time), "the time is infinite");
  const ValueRule rule = decoder.reading_rule();
  for (Index j = 0; j < std::ssize(readings); ++j) check_value(readings[j], rule, "readings", 0, j);

  std::span<double> workspace = workspace_;
  const auto screened = take(workspace, decoder.n_readings());
  std::ranges::copy(readings, screened.begin());
  if (const SeriesPipeline* const pipeline = timed_pipeline(design_)) {
    const auto inputs = take(workspace, pipeline->timed()->n_readings());
    const auto amounts = take(workspace, pipeline->series().mode_amounts.cols());
    if (pipeline->advance(time, screened, state_, inputs, amounts, workspace).is_timed) {
      pipeline->timed()->decode_one(inputs, values, deviations, workspace);
      add_product(as_row(amounts), pipeline->series().mode_patterns, as_row(values));
      return;
    }
  } else {
    decoder.screen(screened, workspace);
  }
  decoder.decode_one(screened, values, deviations, workspace);
}

Answers SeriesRun::decode(const Data& readings, const Times& times, const Context& context,
                          bool with_deviations) {
  return decode_in_order(readings, times, index_range(readings.rows()), {}, context,
                         with_deviations);
}

// Only the state goes from row to row, and it is cheap. The models then take all the rows at once.
Answers SeriesRun::decode_in_order(const Data& readings, const Times& times,
                                   std::span<const Index> order,
                                   std::span<const std::uint8_t> starts, const Context& context,
                                   bool with_deviations) {
  check_times(design_, times, readings.rows());
  const SeriesPipeline* const pipeline = timed_pipeline(design_);
  if (pipeline == nullptr) return design_.decode(readings, context, with_deviations);
  check_readings(design_, readings);
  check_values(readings, pipeline->reading_rule(), "the table of readings", context);
  const Index n = readings.rows();
  Matrix screened = read_all(readings);
  Matrix inputs(n, pipeline->timed()->n_readings());
  Matrix amounts(n, pipeline->series().mode_amounts.cols());
  std::vector<SeriesPipeline::Step> steps(n);
  std::vector<std::uint8_t> suspect(n);
  std::vector<double> given(readings.cols());
  for (Index position = 0; position < n; ++position) {
    if (position % 4096 == 0) check_cancelled(context);
    if (position < std::ssize(starts) && starts[position] != 0) restart();
    const Index row = order[position];
    std::ranges::copy(screened.row(row), given.begin());
    steps[row] = pipeline->advance(times.values[row], screened.row(row), state_, inputs.row(row),
                                   amounts.row(row), workspace_);
    suspect[row] = std::uint8_t(has_suspect(given, screened.row(row)));
  }

  const Design timed{.question = design_.question, .decoder = pipeline->timed()};
  Answers answers = timed.decode(inputs, context, with_deviations);
  multiply(context, amounts, pipeline->series().mode_patterns, answers.values, 1.0, 1.0);
  answers.has_suspect = std::move(suspect);
  for (Index row = 0; row < n; ++row) {
    answers.familiar[row] = std::uint8_t(steps[row].is_familiar);
    if (steps[row].is_timed) continue;
    pipeline->decode_one(screened.row(row), answers.values.row(row),
                         with_deviations ? answers.deviations.row(row) : std::span<double>(),
                         workspace_);
  }
  return answers;
}

Answers decode_series(const Design& design, const Data& readings, const Times& times,
                      const Context& context, bool with_deviations, std::span<const Index> runs) {
  check_times(design, times, readings.rows());
  require(runs.empty() || runs.size() == times.values.size(), "there are ", runs.size(),
          " runs' numbers for ", readings.rows(), " rows");
  Timeline timeline(times, runs);
  for (Index row = 0; row < readings.rows(); ++row) {
    if (std::isnan(times.values[row])) timeline.rows.push_back(row);
  }
  return SeriesRun(design).decode_in_order(readings, times, timeline.rows, timeline.starts_run,
                                           context, with_deviations);
}

Matrix calendar_answers(const Design& design, const Times& times, const Context& context) {
  const SeriesPipeline* const pipeline = series_pipeline(design);
  require(pipeline != nullptr, "the design was fitted without times, so it has no calendar");
  const Index n = std::ssize(times.values);
  check_times(design, times, n);
  const Series& series = pipeline->series();
  Matrix features(n, series.calendar.size());
  for (Index row = 0; row < n; ++row) {
    const double time = times.values[row] + series.horizon;
    if (!std::isnan(time) && series.calendar.trusts(time))
      series.calendar.apply(time, features.row(row));
  }
  Matrix answers =
      product(context, product(context, features, series.mode_amounts), series.mode_patterns);
  as_eigen(answers).rowwise() += as_vector(pipeline->stages().values->baseline).transpose();
  return answers;
}

}  // namespace fewsense
