#include "assessment/cross_validation.hpp"

#include <algorithm>
#include <array>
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

CrossValidation::CrossValidation(const Recipe& recipe, const Examples& given,
                                 const AssessOptions& options, const Context& context)
    : rows_(recipe, given, true, context), context_(context), runner_(options.runner) {
  const Examples& examples = rows_.examples;
  if (!options.groups_source.empty() && rows_.dependence == Dependence::groups) {
    rows_.remarks.push_back(
        concat("rows with the same '", options.groups_source,
               "' were kept together; give other groups, or 'none', to overrule that"));
  }
  // Calibration mixtures are rows like any others.
  if (!learns_from_references(recipe.task) || !examples.targets.empty()) {
    n_splits_ = default_split_count(examples, context.seed);
  } else {
    // An unmixer averages its replicates, and is scored on mixtures.
    const int n_held = find_task(recipe.task).question == Question::amounts
                           ? 0
                           : replicate_fold_count(examples, max_replicate_splits);
    source_ = n_held > 0 ? Source::held_out_replicates : Source::references;
    n_splits_ = n_held > 0 ? n_held : 5;
  }
  // Simulated classes are equally likely, however many references each has.
  metric_ = main_figure(find_task(recipe.task).question, (simulated() ? no_rows_ : examples).labels,
                        options.metric);
  if (!options.n_splits) return;
  const bool ordered = examples.time_ordered && !simulated();
  require_between(ordered ? "n_splits for a time series" : "n_splits", *options.n_splits, 1,
                  ordered ? max_time_splits : 1000);
  n_splits_ = *options.n_splits;
}

CrossValidation::Entry CrossValidation::plan(const Configuration& configuration,
                                             std::optional<int> n_splits) {
  // References give the same design every time, so only a random one is worth repeating.
  const int n_jobs =
      n_splits.value_or(source_ == Source::references && !configuration.is_random ? 1 : n_splits_);
  Entry entry;
  for (int split = 0; split < n_jobs; ++split) {
    // Splits beyond the usual ones show only how the design varies.
    const bool with_faults = split < n_splits_;
    const Job job{.task = configuration.task,
                  .options = configuration.options,
                  .seed = context_.seed,
                  .design_seed = configuration.is_random
                                     ? Stream(context_.seed, "chance").at(split).key()
                                     : context_.seed,
                  .source = source_,
                  .split = split,
                  .n_training_rows = configuration.n_training_rows,
                  .noise = with_faults ? configuration.noise : std::vector<double>(),
                  .failures = with_faults && configuration.failures,
                  .metric = metric_};
    const auto [place, is_new] = results_.try_emplace(Record::of(job).dump());
    if (is_new) waiting_.push_back(place->first);
    entry.push_back(&place->second);
  }
  return entry;
}

void CrossValidation::run() {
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

void CrossValidation::run_here(const std::vector<std::string>& jobs) {
  Context silent = context_;
  silent.progress = nullptr;
  std::atomic<Index> n_done = 0;
  const auto run_one = [&, caller = std::this_thread::get_id()](Index i) {
    if (context_.progress && std::this_thread::get_id() == caller) {
      context_.progress("scoring designs", double(n_done) / double(jobs.size()));
    }
    results_.at(jobs[i]) = execute(Record::parse(jobs[i]).as<Job>(), examples(), silent);
    ++n_done;
  };
  // A small fit cannot keep many threads busy; large ones at once would multiply the memory.
  constexpr Index small_table = 4'000'000;
  if (examples().rows.rows() * examples().rows.cols() <= small_table &&
      context_.device == Device::cpu) {
    parallel_for(context_, std::ssize(jobs), run_one);
  } else {
    for (Index i = 0; i < std::ssize(jobs); ++i) run_one(i);
  }
}

std::string refusal_of(const CrossValidation::Entry& entry) {
  for (const JobResult* result : entry) {
    if (!result->refusal.empty()) return result->refusal;
  }
  return "";
}

Scorer CrossValidation::scorer(const Entry& entry, const Choice& choice) const {
  const std::string refusal = refusal_of(entry);
  require(refusal.empty(), simulated() ? "" : "with some rows held out, ", refusal);
  std::vector<const Outcomes*> splits;
  for (const JobResult* result : entry) splits.push_back(&choice(*result));
  return {splits, simulated() ? no_rows_ : examples(),
          source_ == Source::references ? 0 : split_overlap(examples())};
}

Estimate CrossValidation::estimate(const Entry& entry, const Choice& choice) const {
  return scorer(entry, choice).estimate(metric_);
}

Scores CrossValidation::scores(const Entry& entry) const {
  Scores pooled = scorer(entry).scores(metric_, class_names(examples()));
  if (simulated()) pooled.n_rows = std::ssize(entry) * std::ssize(entry[0]->outcomes.rows);
  pooled.count = entry[0]->count;
  pooled.simulated = simulated();
  return pooled;
}

CrossValidation::Entry CrossValidation::matched(Entry baseline, const Entry& designed) {
  for (std::size_t split = 0; split < std::min(baseline.size(), designed.size()); ++split) {
    const JobResult& ours = *designed[split];
    const JobResult& theirs = *baseline[split];
    // A cascade, which has costs, reads only some of its columns.
    const bool is_plain = ours.reads_columns && theirs.reads_columns && ours.outcomes.costs.empty();
    if (is_plain && ours.columns == theirs.columns) baseline[split] = &ours;
  }
  return baseline;
}

bool CrossValidation::was_made(const Entry& entry, std::string_view name,
                               std::vector<std::string>& remarks) {
  // One cause often refuses several configurations.
  const auto remark = [&](const std::string& text, const std::string& cause) {
    const auto has_cause = [&](const std::string& earlier) { return earlier.ends_with(cause); };
    if (std::ranges::none_of(remarks, has_cause)) remarks.push_back(text);
  };
  if (const std::string refusal = refusal_of(entry); !refusal.empty()) {
    remark(concat(name, " could not be scored: ", refusal), refusal);
    return false;
  }
  if (std::ranges::any_of(entry, &JobResult::attempt)) {
    const std::string text = concat(name, " does not keep the limits");
    remark(text, text);
  }
  return true;
}

std::string CrossValidation::basis(const Entry& entry) const {
  const Index n_rows = scores(entry).n_rows;
  if (source_ == Source::references)
    return concat(n_rows, " samples simulated from the references");
  if (source_ == Source::held_out_replicates) {
    const Split split = replicate_split(examples(), 0, context_.seed);
    const bool overlaps = std::ssize(split.train) + std::ssize(split.test) > examples().rows.rows();
    return concat(n_rows, " samples simulated from held-out replicates",
                  overlaps ? ", and from the references that have none" : "");
  }
  // By `Dependence`.
  constexpr std::array kinds{" held-out rows", " rows of held-out subjects", " held-out later rows",
                             " held-out rows", " rows of held-out blocks"};
  return concat(
      n_rows, kinds.at(std::size_t(rows_.dependence)), " in ", entry.size(),
      entry.size() == 1 ? " split" : " splits",
      rows_.dependence == Dependence::duplicates ? ", with copies of a row kept together" : "");
}

}  // namespace fewsense
