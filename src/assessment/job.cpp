#include "assessment/job.hpp"

#include <algorithm>

#include "assessment/contenders.hpp"
#include "assessment/resampling.hpp"
#include "assessment/scoring.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "design/decoder.hpp"
#include "fewsense/error.hpp"

namespace fewsense {
namespace {

std::vector<Index> columns_read(const Measurements& measurements) {
  std::vector<Index> columns = measurements.sensors;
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

JobResult carry_out(const Job& job, const Examples& examples, Context context) {
  constexpr Index max_failures = 100;
  Split split;
  if (job.source == Source::references) split.train = index_range(examples.rows.rows());
  if (job.source == Source::held_out_rows) split = judging_split(examples, job.split, job.seed);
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
  result.columns = columns_read(design.measurements);

  context.seed = Stream(job.seed, "scoring").at(job.split).key();
  const Examination examination =
      split.test.empty()
          ? Examination::of_references(design, examples, context)
          : Examination::of_rows(design, select_rows(examples, split.test), &training, context);
  const auto tally = [&](Fault fault) {
    Tally counted = examination.tally(fault);
    if (!split.test.empty()) {
      for (Index& row : counted.rows) row = split.test[row];
    }
    if (job.source != Source::held_out_rows) {
      number_simulated_samples(split.test.empty() ? Examples() : examples, job.split, counted);
    }
    if (fault.noise > 0 || fault.dead >= 0) counted.by_output = {};
    return counted;
  };
  result.tally = tally({});
  for (const double noise : job.noise) {
    result.with_noise.push_back(noise > 0 ? tally({.noise = noise}) : result.tally);
  }
  if (job.failures && design.decoder->reading_rule().may_be_missing) {
    for (Index dead = 0; dead < std::min(design.n_readings(), max_failures); ++dead) {
      result.with_failure.push_back(tally({.dead = dead}));
    }
  }
  return result;
}

std::string run_job(std::string_view job, const Examples& examples, const Context& context) {
  const auto parsed = Record::parse(job).as<Job>();
  require(!parsed.options.empty() && parsed.split >= 0, "the job is damaged");
  const Examples seen = as_recipe_sees({parsed.task, parsed.options[0]}, examples);
  return Record::of(carry_out(parsed, seen, context)).dump();
}

}  // namespace fewsense
