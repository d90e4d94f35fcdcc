#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "assessment/baselines.hpp"
#include "assessment/job.hpp"
#include "assessment/scored_rows.hpp"
#include "evaluation/scorer.hpp"

namespace fewsense {

/// Configurations on common splits. Each is first `plan`ned, so that `run` has many jobs to share
/// out; a job is run only once, however often it is planned.
class CrossValidation {
 public:
  CrossValidation(const Recipe& recipe, const Examples& examples, const AssessOptions& options,
                  const Context& context);

  /// A configuration's results, one for each split. They are filled by `run`.
  using Entry = std::vector<const JobResult*>;
  Entry plan(const Configuration& configuration, std::optional<int> n_splits = {});
  void run();

  using Choice = std::function<const Outcomes&(const JobResult&)>;
  Scorer scorer(const Entry& entry, const Choice& choice = &JobResult::outcomes) const;
  /// The main figure alone.
  Estimate estimate(const Entry& entry, const Choice& choice = &JobResult::outcomes) const;
  Scores scores(const Entry& entry) const;
  /// Whether a baseline was made. Remarks on its refusal, and on limits that were dropped.
  static bool was_made(const Entry& entry, std::string_view name,
                       std::vector<std::string>& remarks);
  /// The baseline, with the design's own results in the splits where both read the same columns.
  /// The two would differ there only by the luck of training a decoder twice.
  static Entry matched(Entry baseline, const Entry& designed);
  /// As `Assessment::basis`.
  std::string basis(const Entry& entry) const;
  /// What was done with the rows that the caller should know.
  const std::vector<std::string>& remarks() const { return rows_.remarks; }
  const Examples& examples() const { return rows_.examples; }
  bool simulated() const { return source_ != Source::held_out_rows; }
  int n_splits() const { return n_splits_; }

 private:
  void run_here(const std::vector<std::string>& jobs);

  ScoredRows rows_;
  /// Simulated samples are numbered so that no rows need be known.
  Examples no_rows_;
  std::string metric_;
  const Context& context_;
  JobRunner runner_;
  Source source_ = Source::held_out_rows;
  int n_splits_ = 0;
  std::map<std::string, JobResult> results_;
  std::vector<std::string> waiting_;
};

/// Why a split's design was refused; empty if none was.
std::string refusal_of(const CrossValidation::Entry& entry);

}  // namespace fewsense
