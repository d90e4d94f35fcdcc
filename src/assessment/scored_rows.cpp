#include "assessment/scored_rows.hpp"

#include "assessment/baselines.hpp"
#include "catalog/tasks.hpp"
#include "core/require.hpp"
#include "design/usable.hpp"
#include "learning/bad_cells.hpp"

namespace fewsense {

ScoredRows::ScoredRows(const Recipe& recipe, const Examples& given, bool to_design,
                       const Context& context)
    : examples(answered_rows(given, remarks, !to_design)) {
  // A code such as -999 is no truth to be scored against. A fit names those that it finds itself.
  const Question question = find_task(recipe.task).question;
  if (question == Question::field || (question == Question::targets && !examples.targets.empty())) {
    std::vector<std::string> unsaid;
    Examples cleaned = without_bad_cells(examples, context, to_design ? unsaid : remarks);
    if (question == Question::targets) cleaned.rows = examples.rows;
    examples = answered_rows(cleaned, remarks, !to_design);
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
