#include "assessment/series_scoring.hpp"

#include <algorithm>
#include <cmath>

#include "core/examples.hpp"
#include "design/timeline.hpp"
#include "fewsense/series.hpp"
#include "pipeline/series.hpp"

namespace fewsense {
namespace {

/// The present truth, with the mean in its gaps.
Matrix persistence_answers(const Data& present, const ErrorScale& scale) {
  Matrix answers = read_all(present);
  for (Index row = 0; row < answers.rows(); ++row) {
    for (Index j = 0; j < answers.cols(); ++j) {
      if (std::isnan(answers(row, j))) answers(row, j) = scale.centre[j];
    }
  }
  return answers;
}

}  // namespace

Outcomes series_outcomes(const Design& design, const Examples& samples, const Data& readings,
                         const ErrorScale& scale, const Context& context) {
  const Series& series = series_pipeline(design)->series();
  const bool has_times = !samples.times.values.empty();
  Times all_times = samples.times;
  for (Index row = 0; !has_times && row < readings.rows(); ++row) {
    all_times.values.push_back(double(row) * series.step);
  }
  const Timeline timeline(all_times, samples.groups);
  const std::vector<Index> later = timeline.later(series.horizon);
  const Data truth = design.question == Question::field ? samples.rows : Data(samples.targets);
  // Whole fields for every row could be larger than the caller's own data.
  const Index most_rows = std::max<Index>(128, 2'000'000 / design.n_outputs());
  Outcomes outcomes = empty_outcomes(design.question, readings.rows(), design.n_outputs());
  SeriesRun run(design);
  for (Index first = 0, end = 1; first < timeline.size(); first = end++) {
    while (end < std::min(timeline.size(), first + most_rows) && timeline.starts_run[end] == 0)
      ++end;
    if (timeline.starts_run[first] != 0) run.restart();
    const auto rows = std::span(timeline.rows).subspan(first, end - first);
    const Times times{{timeline.times.begin() + first, timeline.times.begin() + end},
                      all_times.are_dates};
    std::vector<Index> wanted;
    for (Index k = first; k < end; ++k) wanted.push_back(timeline.rows[std::max(k, later[k])]);
    const auto errors_of = [&](Answers answers) {
      for (Index k = first; k < end; ++k) {
        if (later[k] < 0) std::ranges::fill(answers.values.row(k - first), NAN);
      }
      Outcomes own = empty_outcomes(design.question, end - first, design.n_outputs());
      add_errors(answers, truth.select_rows(wanted), scale, 0, own, context);
      return own;
    };
    const Data block = readings.select_rows(rows);
    Outcomes own = errors_of(has_times ? run.decode(block, times, context, true)
                                       : design.decode(block, context, true));
    const auto add_rival = [&](Matrix answers, ErrorTerm term) {
      const Matrix errors = errors_of({.values = std::move(answers)}).errors;
      for (Index k = 0; k < errors.rows(); ++k) own.errors(k, term) = errors(k, weighted_squares);
    };
    if (has_times && series.takes_dates)
      add_rival(calendar_answers(design, times, context), weighted_calendar_squares);
    if (series.horizon > 0)
      add_rival(persistence_answers(truth.select_rows(rows), scale), weighted_persistence_squares);
    for (Index k = 0; k < std::ssize(rows); ++k) {
      std::ranges::copy(own.errors.row(k), outcomes.errors.row(rows[k]).begin());
    }
    std::ranges::transform(own.by_output, outcomes.by_output, outcomes.by_output.begin(),
                           std::plus());
  }
  return outcomes;
}

}  // namespace fewsense
