#include "assessment/study.hpp"

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

#include "assessment/resampling.hpp"
#include "catalog/tasks.hpp"
#include "core/examples.hpp"
#include "core/parallel.hpp"
#include "core/record.hpp"
#include "core/require.hpp"
#include "kernels/random.hpp"

namespace fewsense {

Study::Study(const Recipe& recipe, const Examples& examples, const AssessOptions& options,
             const Context& context)
    : examples_(as_recipe_sees(recipe, examples)), context_(context), runner_(options.runner) {
  check_shapes(examples);
  if (!learns_from_references(recipe.task)) {
    n_splits_ = default_split_count(examples_, context.seed);
  } else {
    // An unmixer averages its replicates, and is scored on mixtures.
    const int n_held = find_task(recipe.task).question == Question::amounts
                           ? 0
                           : replicate_fold_count(examples, max_replicate_splits);
    source_ = n_held > 0 ? Source::held_out_replicates : Source::references;
    n_splits_ = n_held > 0 ? n_held : 5;
  }
  if (!options.n_splits) return;
  const bool ordered = examples_.time_ordered && !simulated();
  require_between(ordered ? "n_splits for a time series" : "n_splits", *options.n_splits, 1,
                  ordered ? max_time_splits : 1000);
  n_splits_ = *options.n_splits;
}

Study::Entry Study::plan(const Contender& contender, std::optional<int> n_splits) {
  // References give the same design every time, so only a random one is worth repeating.
  const int n_jobs =
      n_splits.value_or(source_ == Source::references && !contender.by_chance ? 1 : n_splits_);
  Entry entry;
  for (int split = 0; split < n_jobs; ++split) {
    // Splits beyond the usual ones show only how the design varies.
    const bool with_faults = split < n_splits_;
    const Job job{.task = contender.task,
                  .options = contender.options,
                  .seed = context_.seed,
                  .design_seed = contender.by_chance
                                     ? Stream(context_.seed, "chance").at(split).key()
                                     : context_.seed,
                  .source = source_,
                  .split = split,
                  .n_training_rows = contender.n_training_rows,
                  .noise = with_faults ? contender.noise : std::vector<double>(),
                  .failures = with_faults && contender.failures};
    const auto [place, is_new] = results_.try_emplace(Record::of(job).dump());
    if (is_new) waiting_.push_back(place->first);
    entry.push_back(&place->second);
  }
  return entry;
}

void Study::run() {
  const std::vector<std::string> jobs = std::exchange(waiting_, {});
  if (!runner_) {
    run_here(jobs);
    return;
  }
  const std::vector<std::string> results = runner_(jobs);
  require(results.size() == jobs.size(), "the runner gave ", results.size(), " results for ",
          jobs.size(), " jobs");
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    results_.at(jobs[i]) = Record::parse(results[i]).as<JobResult>();
  }
}

void Study::run_here(const std::vector<std::string>& jobs) {
  Context silent = context_;
  silent.progress = nullptr;
  std::atomic<Index> n_done = 0;
  const auto run_one = [&, caller = std::this_thread::get_id()](Index i) {
    if (context_.progress && std::this_thread::get_id() == caller) {
      context_.progress("scoring designs", double(n_done) / double(jobs.size()));
    }
    results_.at(jobs[i]) = carry_out(Record::parse(jobs[i]).as<Job>(), examples_, silent);
    ++n_done;
  };
  // A small fit cannot keep many threads busy; large ones at once would multiply the memory.
  constexpr Index small_table = 4'000'000;
  if (examples_.rows.rows() * examples_.rows.cols() <= small_table &&
      context_.device == Device::cpu) {
    parallel_for(context_, std::ssize(jobs), run_one);
  } else {
    for (Index i = 0; i < std::ssize(jobs); ++i) run_one(i);
  }
}

std::string refusal_of(const Study::Entry& entry) {
  for (const JobResult* result : entry) {
    if (!result->refusal.empty()) return result->refusal;
  }
  return "";
}

Scores Study::scores(const Entry& entry, const Choice& choice) const {
  const std::string refusal = refusal_of(entry);
  require(refusal.empty(), simulated() ? "" : "with some rows held out, ", refusal);
  std::vector<const Tally*> tallies;
  for (const JobResult* result : entry) tallies.push_back(&choice(*result));
  const double overlap = source_ == Source::references ? 0 : split_overlap(examples_);
  Scores pooled =
      simulated() ? summarise(tallies, {}, overlap) : summarise(tallies, examples_, overlap);
  if (simulated()) pooled.n_rows = std::ssize(tallies) * std::ssize(tallies[0]->rows);
  pooled.count = entry[0]->count;
  pooled.simulated = simulated();
  return pooled;
}

std::optional<Scores> Study::baseline(const Entry& entry, std::string_view name,
                                      std::vector<std::string>& remarks) const {
  // One cause often refuses several contenders.
  const auto remark = [&](const std::string& text, const std::string& cause) {
    const auto has_cause = [&](const std::string& earlier) { return earlier.ends_with(cause); };
    if (std::ranges::none_of(remarks, has_cause)) remarks.push_back(text);
  };
  if (const std::string refusal = refusal_of(entry); !refusal.empty()) {
    remark(concat(name, " could not be scored: ", refusal), refusal);
    return std::nullopt;
  }
  if (std::ranges::any_of(entry, &JobResult::attempt)) {
    const std::string text = concat(name, " does not keep the limits");
    remark(text, text);
  }
  return scores(entry);
}

std::string Study::basis(const Entry& entry) const {
  const Index n_rows = scores(entry).n_rows;
  if (source_ == Source::references)
    return concat(n_rows, " samples simulated from the references");
  if (source_ == Source::held_out_replicates) {
    const Split split = replicate_split(examples_, 0, context_.seed);
    const bool overlaps = std::ssize(split.train) + std::ssize(split.test) > examples_.rows.rows();
    return concat(n_rows, " samples simulated from held-out replicates",
                  overlaps ? ", and from the references that have none" : "");
  }
  const std::string_view kind = !examples_.groups.empty() ? " rows of held-out subjects"
                                : examples_.time_ordered  ? " held-out later rows"
                                                          : " held-out rows";
  return concat(n_rows, kind, " in ", entry.size(), entry.size() == 1 ? " split" : " splits");
}

}  // namespace fewsense
