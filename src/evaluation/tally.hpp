#pragma once

#include <span>
#include <vector>

#include "fewsense/evaluation.hpp"

namespace fewsense {

/// What each scored row adds to the scores, so that splits can be pooled and given an interval.
/// Only the members of one kind of answer are filled.
struct Tally {
  /// The rows' numbers among the examples. Simulated samples of one replicate share a number.
  std::vector<Index> rows;

  std::vector<int> labels;
  /// -1 where a cascade is unsure, or the readings fit nothing that the design knows.
  std::vector<int> predicted;
  /// rows x 2: the probabilities given to the predicted class and to the true one.
  Matrix chances;
  /// A cascade has these in place of the chances.
  std::vector<double> costs;
  Index n_classes = 0;

  /// rows x `ErrorTerm`s.
  Matrix errors;
  /// 2 x outputs: the summed squared error, and the number of cells in that sum.
  Matrix by_output;

  /// As `word_log_likelihoods` gives.
  Matrix words;
};

void visit_fields(Tally& tally, auto&& visit) {
  visit("rows", tally.rows);
  visit("labels", tally.labels);
  visit("predicted", tally.predicted);
  visit("chances", tally.chances);
  visit("costs", tally.costs);
  visit("n_classes", tally.n_classes);
  visit("errors", tally.errors);
  visit("by_output", tally.by_output);
  visit("words", tally.words);
}

/// What an error is relative to: answering `centre`, with each output's squares times its weight.
struct Yardstick {
  std::vector<double> centre;
  std::vector<double> weights;
};

/// The columns' means and, if `standardise`, the inverses of their variances. NaN is skipped.
Yardstick yardstick_of(const Data& truth, bool standardise);

/// Readies a tally for `add_labels` or `add_errors`.
Tally empty_tally(Question question, Index n_rows, Index n_outputs);

/// These fill the tally's rows from `first` on, one for each answer.
void add_labels(const Answers& answers, std::span<const int> labels, Index first, Tally& tally);
void add_errors(const Answers& answers, const Data& truth, const Yardstick& yardstick, Index first,
                Tally& tally, const Context& context);

/// Pools the tallies of several splits. See `Sampling` for `overlap`.
Scores summarise(std::span<const Tally* const> splits, const Examples& examples, double overlap);

}  // namespace fewsense
