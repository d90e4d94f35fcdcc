#include "assessment/job.hpp"

#include <algorithm>

#include "assessment/resampling.hpp"
#include "assessment/scored_rows.hpp"
#include "assessment/scoring.hpp"
#include "catalog/tasks.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "design/decoder.hpp"
#include "fewsense/error.hpp"

namespace fewsense {
namespace {

/// With a catalogue, its candidates.
std::vector<Index> columns_read(const Design& design) {
  const Measurements& measurements = design.measurements;
  if (measurements.kind == Measurements::Kind::all_columns)
    return index_range(measurements.n_columns);
  std::vector<Index> columns = design.summary.sensors.candidates;
  if (columns.empty()) columns = measurements.sensors;
  std::ranges::sort(columns);
  for (Index column = 0; column < measurements.masks.cols(); ++column) {
    for (Index mask = 0; mask < measurements.masks.rows(); ++mask) {
      if (measurements.masks(mask, column) == 0) continue;
      columns.push_back(column);
      break;
    }
  }
  return columns;
}

}  // namespace

JobResult execute(const Job& job, const Examples& examples, Context context) {
  constexpr Index max_failures = 100;
  Split split;
  if (job.source == Source::references) split.train = index_range(examples.rows.rows());
  if (job.source == Source::held_out_rows) split = outer_split(examples, job.split, job.seed);
  if (job.source == Source::held_out_replicates)
    split = replicate_split(examples, job.split, job.seed);
  if (job.n_training_rows > 0) {
    split.train = fewer_rows(examples, split.train, job.n_training_rows, job.seed);
  }
  const Examples training = split.test.empty() ? examples : select_rows(examples, split.train);

  Design design;
  JobResult result{.n_training_rows = training.rows.rows()};
  context.seed = job.design_seed;
  while (design.decoder == nullptr) {
    try {
      design = fit({job.task, job.options.at(result.attempt)}, training, context);
    } catch (const InvalidInput& error) {
      if (++result.attempt == std::ssize(job.options)) return {.refusal = error.what()};
    }
  }
  result.size = result.count = design.measurements.count();
  if (const auto& devices = design.summary.sensors.devices; !devices.empty()) {
    result.size = std::ranges::max(devices) + 1;
  }
  result.columns = columns_read(design);
  result.reads_columns = find_task(job.task).measures == Measurements::Kind::sensors;

  context.seed = Stream(job.seed, "scoring").at(job.split).key();
  const TestSet test_set =
      split.test.empty()
          ? TestSet::of_references(design, examples, context)
          : TestSet::of_rows(design, select_rows(examples, split.test), &training, context);
  const auto outcomes = [&](Fault fault) {
    Outcomes counted = test_set.outcomes(fault);
    if (!split.test.empty()) {
      for (Index& row : counted.rows) row = split.test[row];
    }
    if (job.source != Source::held_out_rows) {
      number_simulated_samples(split.test.empty() ? Examples() : examples, job.split, counted);
    }
    // A curve has a hundred of these, and needs only its own figure.
    if (fault.noise > 0 || fault.dead >= 0) {
      counted.by_output = {};
      if (job.metric != "roc_auc") counted.probabilities = {};
    }
    return counted;
  };
  result.outcomes = outcomes({});
  for (const double noise : job.noise) {
    result.with_noise.push_back(noise > 0 ? outcomes({.noise = noise}) : result.outcomes);
  }
  if (job.failures && design.decoder->reading_rule().may_be_missing) {
    for (Index dead = 0; dead < std::min(design.n_readings(), max_failures); ++dead) {
      result.with_failure.push_back(outcomes({.dead = dead}));
    }
  }
  return result;
}

std::string run_job(std::string_view job, const Examples& examples, const Context& context) {
  const auto parsed = Record::parse(job).as<Job>();
  require(!parsed.options.empty() && parsed.split >= 0, "the job is damaged");
  const ScoredRows rows({parsed.task, parsed.options[0]}, examples, true, context);
  return Record::of(execute(parsed, rows.examples, context)).dump();
}

}  // namespace fewsense
