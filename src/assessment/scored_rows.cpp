#include "assessment/scored_rows.hpp"

#include "assessment/baselines.hpp"
#include "catalog/tasks.hpp"
#include "core/examples.hpp"
#include "core/require.hpp"
#include "design/timeline.hpp"
#include "design/usable.hpp"
#include "learning/bad_cells.hpp"

namespace fewsense {
namespace {

/// A series is put in order, and keeps the rows that have no answer: their readings are its past.
Examples usable_rows(const Examples& given, bool to_design, std::vector<std::string>& remarks) {
  if (given.times.values.empty() || !given.labels.empty())
    return answered_rows(given, remarks, !to_design);
  check_shapes(given);
  const Timeline timeline(given.times, given.groups);
  const Index n_untimed = given.rows.rows() - timeline.size();
  require(timeline.size() > 0, "no row has a time");
  if (n_untimed > 0) remarks.push_back(concat(n_untimed, " rows have no time, and were left out"));
  Examples series = select_rows(given, timeline.rows);
  series.time_ordered = true;
  return series;
}

}  // namespace

ScoredRows::ScoredRows(const Recipe& recipe, const Examples& given, bool to_design,
                       const Context& context)
    : examples(usable_rows(given, to_design, remarks)) {
  // A code such as -999 is no truth to be scored against. A fit names those that it finds itself.
  const Question question = find_task(recipe.task).question;
  if (question == Question::field || (question == Question::targets && !examples.targets.empty())) {
    std::vector<std::string> unsaid;
    Examples cleaned = without_bad_cells(examples, context, to_design ? unsaid : remarks);
    if (question == Question::targets) cleaned.rows = examples.rows;
    examples = usable_rows(cleaned, to_design, remarks);
  }
  examples.time_ordered |= is_time_series(recipe);
  // Replicates are meant to be alike, and are held out in a way of their own.
  if (learns_from_references(recipe.task)) examples.infer_groups = false;
  dependence = settle_dependence(examples, context);
  if (dependence != Dependence::neighbours) return;
  remarks.push_back(concat(
      "neighbouring rows are alike beyond their answers, as from one subject or a slow drift, so ",
      to_design ? "blocks of them were held out" : "the intervals count blocks of them",
      "; give the groups if you know them, or 'none' if the rows are independent"));
}

}  // namespace fewsense
