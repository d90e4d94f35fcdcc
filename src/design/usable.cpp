#include "design/usable.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/examples.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "evaluation/dependence.hpp"
#include "evaluation/weights.hpp"

namespace fewsense {

Examples answered_rows(const Examples& examples, std::vector<std::string>& notes,
                       bool may_lack_some) {
  Examples checked = examples;
  std::ranges::replace(checked.labels, no_label, 0);
  check_shapes(checked);
  const bool labelled = !examples.labels.empty();
  if (!labelled && examples.targets.empty()) return checked;
  const auto lacks_answer = [&](Index row) {
    if (labelled) return examples.labels[row] == no_label;
    const auto n_missing = std::ranges::count_if(examples.targets.row(row),
                                                 [](double value) { return std::isnan(value); });
    return n_missing >= (may_lack_some ? examples.targets.cols() : 1);
  };
  std::vector<Index> kept = index_range(examples.rows.rows());
  const auto first = Index(std::ranges::find_if(kept, lacks_answer) - kept.begin());
  const auto n_left_out = std::erase_if(kept, lacks_answer);
  if (n_left_out == 0) return checked;
  const std::string_view lack = labelled                       ? "no label"
                                : examples.targets.cols() == 1 ? "no target"
                                                               : "a missing target";
  require(!kept.empty(), "every row has ", lack, " (NaN or None)");
  notes.push_back(n_left_out == 1
                      ? concat("row ", first, " (from 0) has ", lack, ", and was left out")
                      : concat(n_left_out, " of the ", examples.rows.rows(), " rows have ", lack,
                               ", and were left out; the first is row ", first, " (from 0)"));
  return select_rows(checked, kept);
}

Design begin_learning(std::string_view task, const Record& options, Question question,
                      Examples& examples, const Context& context) {
  if (question != Question::label) examples.labels.clear();
  if (question != Question::targets) examples.targets = {};
  examples.time_ordered |= options.has("time_ordered") && options.get<bool>("time_ordered");
  std::vector<std::string> notes;
  examples = answered_rows(examples, notes);
  const std::vector<double> weights = std::exchange(examples.weights, {});
  Design design = begin_design(task, options, question, examples, context);
  design.warnings.insert(design.warnings.begin(), notes.begin(), notes.end());
  settle_dependence(examples, context);
  if (weights.empty()) return design;

  // At two copies a row, a row of half the mean weight is still sure to be seen.
  const std::vector<Index> rows = repeated_by_weight(weights, 2);
  const bool has_copies = std::ranges::adjacent_find(rows) != rows.end();
  if (has_copies && examples.groups.empty()) examples.groups = index_range(examples.rows.rows());
  examples = select_rows(examples, rows);
  if (question == Question::label) class_sizes(examples);
  return design;
}

}  // namespace fewsense
