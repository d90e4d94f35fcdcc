#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "evaluation/outcomes.hpp"
#include "fewsense/design.hpp"

namespace fewsense {

/// Where the scored samples come from. Those of the last two have simulated noise.
enum class Source : std::uint8_t { held_out_rows, held_out_replicates, references };

constexpr std::array<std::string_view, 3> names_of(Source) {
  return {"held_out_rows", "held_out_replicates", "references"};
}

/// One design on one split, and its scoring. With the examples, it is all that a worker needs.
struct Job {
  std::string task;
  /// Options to try in turn, until the task accepts some.
  std::vector<std::string> options;
  /// Decides the splits and the noise.
  std::uint64_t seed = 0;
  std::uint64_t design_seed = 0;
  Source source = Source::held_out_rows;
  int split = 0;
  /// 0 for all that the split has.
  Index n_training_rows = 0;
  /// The design is also scored with each of these as `Fault::noise`.
  std::vector<double> noise;
  /// And with each reading dead in turn.
  bool failures = false;
  std::string metric;
};

struct JobResult {
  /// Why the task refused the last of the options, if it did. Nothing else is then filled.
  std::string refusal;
  /// Which of the job's options were used.
  int attempt = 0;
  Index count = 0;
  /// The same as the task's count option has it, where a device counts once.
  Index size = 0;
  Index n_training_rows = 0;
  /// The columns that the design reads, rising, and whether it reads each by itself.
  std::vector<Index> columns;
  bool reads_columns = false;
  Outcomes outcomes;
  std::vector<Outcomes> with_noise;
  std::vector<Outcomes> with_failure;
};

void visit_fields(Job& job, auto&& visit) {
  visit("task", job.task);
  visit("options", job.options);
  visit("seed", job.seed);
  visit("design_seed", job.design_seed);
  visit("source", job.source);
  visit("split", job.split);
  visit("n_training_rows", job.n_training_rows);
  visit("noise", job.noise);
  visit("failures", job.failures);
  visit("metric", job.metric);
}

void visit_fields(JobResult& result, auto&& visit) {
  visit("refusal", result.refusal);
  visit("attempt", result.attempt);
  visit("count", result.count);
  visit("size", result.size);
  visit("n_training_rows", result.n_training_rows);
  visit("columns", result.columns);
  visit("reads_columns", result.reads_columns);
  visit("outcomes", result.outcomes);
  visit("with_noise", result.with_noise);
  visit("with_failure", result.with_failure);
}

JobResult execute(const Job& job, const Examples& examples, Context context);

}  // namespace fewsense
