#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "assessment/contenders.hpp"
#include "assessment/job.hpp"
#include "fewsense/evaluation.hpp"

namespace fewsense {

/// Contenders on common splits. Each is first `plan`ned, so that `run` has many jobs to share out;
/// a job is run only once, however often it is planned.
class Study {
 public:
  Study(const Recipe& recipe, const Examples& examples, const AssessOptions& options,
        const Context& context);

  /// A contender's results, one for each split. They are filled by `run`.
  using Entry = std::vector<const JobResult*>;
  Entry plan(const Contender& contender, std::optional<int> n_splits = {});
  void run();

  using Choice = std::function<const Tally&(const JobResult&)>;
  Scores scores(const Entry& entry, const Choice& choice = &JobResult::tally) const;
  /// The same, or nothing if it was refused. Remarks on that, and on limits that were dropped.
  std::optional<Scores> baseline(const Entry& entry, std::string_view name,
                                 std::vector<std::string>& remarks) const;
  /// As `Assessment::basis`.
  std::string basis(const Entry& entry) const;
  const Examples& examples() const { return examples_; }
  bool simulated() const { return source_ != Source::held_out_rows; }
  int n_splits() const { return n_splits_; }

 private:
  void run_here(const std::vector<std::string>& jobs);

  Examples examples_;
  const Context& context_;
  JobRunner runner_;
  Source source_ = Source::held_out_rows;
  int n_splits_ = 0;
  std::map<std::string, JobResult> results_;
  std::vector<std::string> waiting_;
};

/// Why a split's design was refused; empty if none was.
std::string refusal_of(const Study::Entry& entry);

}  // namespace fewsense
