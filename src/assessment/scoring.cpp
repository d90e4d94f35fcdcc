#include "assessment/scoring.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "assessment/baselines.hpp"
#include "assessment/scored_rows.hpp"
#include "assessment/series_scoring.hpp"
#include "catalog/tasks.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "design/decoder.hpp"
#include "evaluation/scorer.hpp"
#include "evaluation/weights.hpp"
#include "fewsense/cascade.hpp"
#include "fewsense/series.hpp"
#include "spectra/replicates.hpp"

namespace fewsense {
namespace {

/// 20,000 give an error rate of 1% to within a sixth of itself. Amounts need far fewer, and an
/// ideal spectrometer's thousands of readings would fill the memory.
Index simulated_count(const Design& design) {
  const Index wanted = design.question == Question::label ? 20'000 : 4000;
  return std::clamp<Index>(1'000'000 / design.n_readings(), 2000, wanted);
}

/// Weights are rounded to copies, which can be finer where the rows are few.
double copies_to_score(const Examples& rows) {
  return std::clamp(1e5 / double(rows.rows.rows()), 2.0, 20.0);
}

bool reads_photons(const Design& design) {
  return !design.measurements.shares.empty() ||
         (is_cascade(design) && design.measurements.kind == Measurements::Kind::masks);
}

/// Classes are equally likely, as a spectral design takes them to be.
std::vector<Index> repeated(const Examples& rows, Index n_samples) {
  const std::vector<int> labels =
      rows.labels.empty() ? std::vector<int>(rows.rows.rows()) : rows.labels;
  const auto classes = spectra::rows_of_present_classes(labels);
  Index per_class = block_count(n_samples, std::ssize(classes));
  for (const auto& members : classes) per_class = std::max(per_class, std::ssize(members));
  std::vector<Index> order;
  for (const auto& members : classes) {
    for (Index i = 0; i < per_class; ++i) order.push_back(members[i % members.size()]);
  }
  return order;
}

void check_answers(const Design& design, const Examples& rows) {
  check_shapes(rows);
  check_full_width(design, rows.rows);
  if (design.question == Question::label) {
    require(!rows.labels.empty(), "scoring a classifier needs a label for each row");
    require_between("a label", std::ranges::max(rows.labels), 0, double(design.n_outputs() - 1));
  } else if (design.question == Question::targets || design.question == Question::amounts) {
    require(rows.targets.cols() == design.n_outputs(), "scoring this design needs ",
            design.n_outputs(), " true values for each row, but there are ", rows.targets.cols());
    check_values(rows.targets, {.may_be_missing = true}, "the table of true values", {});
  }
}

/// The standard deviation of each reading's noise, where the design was told it.
std::vector<double> stated_noise(const Design& design) {
  const std::optional<Record> noise = stated(fixed_recipe(design.recipe), Role::noise);
  if (!noise) return {};
  const auto given =
      noise->is_number() ? std::vector{noise->as<double>()} : noise->as<std::vector<double>>();
  if (given.size() == 1) return std::vector(design.n_readings(), given[0]);
  const std::vector<Index>& candidates = design.summary.sensors.candidates;
  require(!candidates.empty() || std::ssize(given) == design.measurements.n_columns,
          "noise does not match the columns");
  std::vector<double> by_sensor;
  for (const Index read : candidates.empty() ? design.measurements.sensors : candidates) {
    require(0 <= read && read < std::ssize(given), "noise does not match the candidates");
    by_sensor.push_back(given[read]);
  }
  return by_sensor.empty() ? given : by_sensor;
}

void add_noise(Matrix& readings, std::span<const double> deviations, ValueRule rule,
               Stream stream) {
  for (Index row = 0; row < readings.rows(); ++row) {
    Random random(stream.at(row));
    for (Index j = 0; j < std::ssize(deviations); ++j) {
      double& reading = readings(row, j);
      reading += deviations[j] * random.normal();
      if (rule.whole) reading = std::round(reading);
      if (rule.non_negative && reading < 0) reading = 0;
    }
  }
}

ErrorScale error_scale_for(const Design& design, const Examples& rows, const Examples* training) {
  const Examples& source = training != nullptr ? *training : rows;
  if (design.question == Question::targets) return error_scale_of(source.targets, true);
  if (design.question != Question::field && design.question != Question::amounts) return {};
  ErrorScale plain{std::vector<double>(design.n_outputs()),
                   std::vector<double>(design.n_outputs(), 1)};
  if (design.question == Question::amounts) return plain;
  plain.centre = design.summary.column_means;
  if (std::ssize(design.summary.column_weights) == design.n_outputs())
    plain.weights = design.summary.column_weights;
  if (std::ssize(plain.centre) != design.n_outputs()) return error_scale_of(source.rows, false);
  return plain;
}

}  // namespace

TestSet::TestSet(const Design& design, const Context& context)
    : design_(design),
      context_(context),
      simulated_(reads_photons(design)),
      runs_cascade_(is_cascade(design)) {}

TestSet TestSet::of_rows(const Design& design, const Examples& rows, const Examples* training,
                         const Context& context) {
  check_answers(design, rows);
  TestSet test_set(design, context);
  test_set.sources_ = test_set.simulated_ ? repeated(rows, simulated_count(design))
                      : rows.weights.empty()
                          ? index_range(rows.rows.rows())
                          : repeated_by_weight(rows.weights, copies_to_score(rows));
  const bool as_given = !test_set.simulated_ && rows.weights.empty();
  test_set.samples_ = as_given ? rows : select_rows(rows, test_set.sources_);
  test_set.scale_ = error_scale_for(design, rows, training);
  if (design.question == Question::topics) {
    check_values(test_set.samples_.rows, count_values, "the data", context, design.column_names);
    test_set.words_ = split_words(test_set.samples_.rows, Stream(context.seed, "held-out words"));
    test_set.samples_.rows = test_set.words_.measured.view();
  }
  if (!is_cascade(design)) test_set.take_readings();
  return test_set;
}

TestSet TestSet::of_readings(const Design& design, const Examples& readings,
                             const Examples& training, const Context& context) {
  TestSet test_set(design, context);
  test_set.simulated_ = test_set.runs_cascade_ = false;
  test_set.samples_ = readings;
  test_set.sources_ = index_range(readings.rows.rows());
  test_set.scale_ = error_scale_for(design, readings, &training);
  return test_set;
}

TestSet TestSet::of_references(const Design& design, const Examples& references,
                               const Context& context) {
  if (is_cascade(design)) return of_rows(design, references, nullptr, context);
  Trials trials = find_task(design.recipe.task).simulate(design, simulated_count(design), context);
  TestSet test_set(design, context);
  test_set.samples_ = {.labels = std::move(trials.labels), .targets = std::move(trials.targets)};
  test_set.sources_.resize(trials.readings.rows());
  test_set.readings_ = std::move(trials.readings);
  test_set.scale_ = error_scale_for(design, references, nullptr);
  return test_set;
}

void TestSet::take_readings() {
  const std::vector<double> noise = stated_noise(design_);
  const bool own_readings = design_.measurements.kind == Measurements::Kind::all_columns;
  if (own_readings && !simulated_ && noise.empty()) return;
  readings_ = simulated_ ? simulate_readings(design_, samples_.rows, context_)
                         : design_.measure(samples_.rows, context_);
  add_noise(readings_, noise, design_.decoder->reading_rule(),
            Stream(context_.seed, "instrument noise"));
}

Matrix TestSet::harmed_readings(Fault fault) const {
  Matrix readings = read_all(this->readings());
  if (fault.noise > 0) {
    std::vector<double> deviations = error_scale_of(readings, true).weights;
    for (double& weight : deviations) weight = weight > 0 ? fault.noise / std::sqrt(weight) : 0;
    add_noise(readings, deviations, design_.decoder->reading_rule(),
              Stream(context_.seed, "added noise"));
  }
  for (Index row = 0; fault.dead >= 0 && row < readings.rows(); ++row) {
    readings(row, fault.dead) = std::nan("");
  }
  return readings;
}

Outcomes TestSet::outcomes_of(const Data& readings) const {
  if (design_.question == Question::topics) {
    return {.words = word_log_likelihoods(design_.decode(readings, context_).values,
                                          design_.summary.topics.components, words_.held_out.view(),
                                          context_)};
  }
  if (takes_times(design_)) return series_outcomes(design_, samples_, readings, scale_, context_);
  // Whole fields for every row could be larger than the caller's own data.
  constexpr Index cells_at_once = 2'000'000;
  const Index step = std::max<Index>(128, cells_at_once / design_.n_outputs());
  const bool for_labels = design_.question == Question::label;
  const Data truth = design_.question == Question::field ? samples_.rows : Data(samples_.targets);
  const std::vector<Index> rows = index_range(readings.rows());
  Outcomes outcomes = empty_outcomes(design_.question, readings.rows(), design_.n_outputs());
  for (Index first = 0; first < readings.rows(); first += step) {
    const auto block = std::span(rows).subspan(first, std::min(step, readings.rows() - first));
    const Answers answers = design_.decode(readings.select_rows(block), context_,
                                           !for_labels && design_.decoder->gives_deviations());
    if (for_labels) {
      add_labels(answers, std::span(samples_.labels).subspan(first), first, outcomes);
    } else {
      add_errors(answers, truth.select_rows(block), scale_, first, outcomes, context_);
    }
  }
  return outcomes;
}

Outcomes TestSet::outcomes(Fault fault) const {
  Outcomes outcomes;
  if (runs_cascade_) {
    CascadeOutcomes runs = run_cascade(design_, samples_.rows, context_);
    if (design_.question == Question::label) {
      outcomes = {.labels = samples_.labels,
                  .predicted = std::move(runs.labels),
                  .n_classes = design_.n_outputs()};
    } else {
      outcomes = empty_outcomes(design_.question, samples_.rows.rows(), design_.n_outputs());
      add_errors({std::move(runs.values), std::move(runs.deviations)}, samples_.targets, scale_, 0,
                 outcomes, context_);
    }
    outcomes.costs = std::move(runs.costs);
  } else if (fault.noise > 0 || fault.dead >= 0) {
    const Matrix harmed = harmed_readings(fault);
    outcomes = outcomes_of(harmed);
  } else {
    outcomes = outcomes_of(readings());
  }
  outcomes.rows = sources_;
  drop_empty_rows(outcomes);
  return outcomes;
}

void number_simulated_samples(const Examples& spectra, int split, Outcomes& outcomes) {
  std::map<int, Index> n_replicates;
  for (const int label : spectra.labels) ++n_replicates[label];
  const Index n = std::ssize(outcomes.rows);
  for (Index i = 0; i < n; ++i) {
    const Index row = outcomes.rows[i];
    // Rows without labels are measured mixtures, each with quirks of its own.
    const bool alone =
        spectra.labels.empty() ? spectra.targets.empty() : n_replicates[spectra.labels[row]] == 1;
    outcomes.rows[i] = alone                    ? -1 - (split * n + i)
                       : spectra.groups.empty() ? row
                                                : spectra.groups[row];
  }
}

Scores evaluate(const Design& design, const Examples& given, const Context& context,
                std::string_view metric) {
  check_full_width(design, given.rows);
  const ScoredRows rows(design.recipe, given, false, context);
  const auto test_set = TestSet::of_rows(design, rows.examples, nullptr, context);
  const bool simulated = test_set.simulated();
  const std::string name = main_figure(design.question, test_set.samples().labels, metric);
  Outcomes outcomes = test_set.outcomes();
  if (simulated) number_simulated_samples(rows.examples, 0, outcomes);
  const Examples no_rows;
  Scores scores =
      Scorer(std::array{&std::as_const(outcomes)}, simulated ? no_rows : rows.examples, 0)
          .scores(name, design.output_names);
  scores.remarks = rows.remarks;
  if (simulated) scores.n_rows = std::ssize(outcomes.rows);
  scores.count = design.measurements.count();
  scores.simulated = simulated;
  return scores;
}

}  // namespace fewsense
