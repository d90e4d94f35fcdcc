#include "sensors/pairs.hpp"

#include <algorithm>

#include "core/examples.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "learning/sampling.hpp"
#include "sensors/catalogue.hpp"

namespace fewsense::sensors {
namespace {

Times counted_times(Index count) {
  const std::vector<Index> numbers = index_range(count);
  return {{numbers.begin(), numbers.end()}};
}

}  // namespace

Pairs::Pairs(const Examples& given, const SensorOptions& options, std::string_view horizon_text,
             const Context& context)
    : examples(given), has_times(!given.times.values.empty()), has_dates(given.times.are_dates) {
  const bool is_series = has_times || horizon_in_times(horizon_text, false, 1) > 0;
  if (!is_series && options.catalogue.empty()) return;
  check_shapes(given);
  const Index n_given = given.rows.rows();
  if (is_series) {
    timeline.emplace(has_times ? given.times : counted_times(n_given), given.groups);
    require(timeline->step > 0, "the times never advance from one row to the next");
    horizon = horizon_in_times(horizon_text, has_dates, timeline->step);
    later_ = timeline->later(horizon);
    if (timeline->rows != index_range(n_given)) examples = select_rows(given, timeline->rows);
    examples.time_ordered = true;
    if (timeline->size() < n_given) {
      warnings.push_back(concat(n_given - timeline->size(), " of the ", n_given,
                                " rows have no time, and were left out"));
    }
  }
  if (horizon > 0 || !options.catalogue.empty()) whole_rows_ = examples.rows;
  examples = through_catalogue(examples, options.catalogue, warnings, context);
  series = examples.rows;
  examples.times = counted_times(series.rows());
  if (horizon == 0) return;

  std::vector<Index> now = index_range(series.rows());
  std::erase_if(now, [&](Index position) { return later_[position] < 0; });
  require(now.size() > 1, "horizon is '", horizon_text,
          "', but fewer than two rows are followed by another after that time");
  std::vector<Index> then = now;
  for (Index& position : then) position = later_[position];
  Matrix targets = examples.targets.empty() ? Matrix() : take_rows(examples.targets, then);
  examples = select_rows(examples, now);
  examples.targets = std::move(targets);
}

std::vector<Index> Pairs::positions(const Problem& problem) {
  const std::vector<double>& times = problem.examples.times.values;
  return {times.begin(), times.end()};
}

Data Pairs::field(const Problem& problem) const {
  std::vector<Index> rows = positions(problem);
  for (Index& row : rows) row = later_.empty() ? row : later_[row];
  return whole_rows_.select_rows(rows);
}

}  // namespace fewsense::sensors
