#pragma once

#include <span>
#include <vector>

#include "fewsense/evaluation.hpp"

namespace fewsense {

enum ErrorTerm : std::uint8_t {
  weighted_squares,
  weighted_unmeasured_squares,
  /// Of a series' rivals, where it has them.
  weighted_calendar_squares,
  weighted_persistence_squares,
  plain_squares,
  plain_unmeasured_squares,
  n_cells,
  n_intervals,
  n_covered,
  n_error_terms
};

/// What each scored row adds to the scores, so that splits can be pooled and given an interval.
/// Only the members of one kind of answer are filled.
struct Outcomes {
  /// The rows' numbers among the examples. Simulated samples of one replicate share a number.
  std::vector<Index> rows;

  std::vector<int> labels;
  /// -1 where a cascade is unsure, or the readings fit nothing that the design knows.
  std::vector<int> predicted;
  /// rows x 2: the probabilities given to the predicted class and to the true one.
  Matrix confidence;
  /// rows x classes, for the area under the ROC curve, unless the classes are very many.
  Matrix probabilities;
  /// A cascade has these in place of any probabilities.
  std::vector<double> costs;
  Index n_classes = 0;

  /// rows x `ErrorTerm`s.
  Matrix errors;
  /// A column for each output: the summed squared error, and the number of cells in that sum. But
  /// for a field, there follow the sums of the truth, the answer and their squares.
  Matrix by_output;

  /// As `word_log_likelihoods` gives.
  Matrix words;
};

void visit_fields(Outcomes& outcomes, auto&& visit) {
  visit("rows", outcomes.rows);
  visit("labels", outcomes.labels);
  visit("predicted", outcomes.predicted);
  visit("confidence", outcomes.confidence);
  visit("probabilities", outcomes.probabilities);
  visit("costs", outcomes.costs);
  visit("n_classes", outcomes.n_classes);
  visit("errors", outcomes.errors);
  visit("by_output", outcomes.by_output);
  visit("words", outcomes.words);
}

/// What an error is relative to: answering `centre`, with each output's squares times its weight.
struct ErrorScale {
  std::vector<double> centre;
  std::vector<double> weights;
};

/// The columns' means and, if `standardise`, the inverses of their variances. NaN is skipped.
ErrorScale error_scale_of(const Data& truth, bool standardise);

/// Readies outcomes for `add_labels` or `add_errors`.
Outcomes empty_outcomes(Question question, Index n_rows, Index n_outputs);

/// These fill their rows from `first` on, one for each answer.
void add_labels(const Answers& answers, std::span<const int> labels, Index first,
                Outcomes& outcomes);
void add_errors(const Answers& answers, const Data& truth, const ErrorScale& scale, Index first,
                Outcomes& outcomes, const Context& context);

/// Drops the rows that had no true value or held-out word, and so say nothing.
void drop_empty_rows(Outcomes& outcomes);

}  // namespace fewsense
