#include "assessment/scoring.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "assessment/contenders.hpp"
#include "catalog/tasks.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "design/decoder.hpp"
#include "fewsense/cascade.hpp"
#include "spectra/replicates.hpp"

namespace fewsense {
namespace {

/// 20,000 give an error rate of 1% to within a sixth of itself. Amounts need far fewer, and an
/// ideal spectrometer's thousands of readings would fill the memory.
Index simulated_count(const Design& design) {
  const Index wanted = design.question == Question::label ? 20'000 : 4000;
  return std::clamp<Index>(1'000'000 / design.n_readings(), 2000, wanted);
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
  require(std::ssize(given) == design.measurements.n_columns, "noise does not match the columns");
  std::vector<double> by_sensor;
  by_sensor.reserve(design.measurements.sensors.size());
  for (const Index column : design.measurements.sensors) by_sensor.push_back(given[column]);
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

Yardstick yardstick_for(const Design& design, const Examples& rows, const Examples* training) {
  const Examples& source = training != nullptr ? *training : rows;
  if (design.question == Question::targets) return yardstick_of(source.targets, true);
  if (design.question != Question::field && design.question != Question::amounts) return {};
  Yardstick plain{std::vector<double>(design.n_outputs()),
                  std::vector<double>(design.n_outputs(), 1)};
  if (design.question == Question::amounts) return plain;
  plain.centre = design.summary.column_means;
  if (std::ssize(plain.centre) != design.n_outputs()) return yardstick_of(source.rows, false);
  return plain;
}

}  // namespace

Examination::Examination(const Design& design, const Context& context)
    : design_(design), context_(context), simulated_(reads_photons(design)) {}

Examination Examination::of_rows(const Design& design, const Examples& rows,
                                 const Examples* training, const Context& context) {
  check_answers(design, rows);
  Examination examination(design, context);
  examination.sources_ = examination.simulated_ ? repeated(rows, simulated_count(design))
                                                : index_range(rows.rows.rows());
  examination.samples_ = examination.simulated_ ? select_rows(rows, examination.sources_) : rows;
  examination.yardstick_ = yardstick_for(design, rows, training);
  if (design.question == Question::topics) {
    check_values(rows.rows, count_values, "the data", context, design.column_names);
    examination.words_ = split_words(rows.rows, Stream(context.seed, "held-out words"));
    examination.samples_.rows = examination.words_.measured.view();
  }
  if (!is_cascade(design)) examination.take_readings();
  return examination;
}

Examination Examination::of_references(const Design& design, const Examples& references,
                                       const Context& context) {
  if (is_cascade(design)) return of_rows(design, references, nullptr, context);
  Trials trials = find_task(design.recipe.task).simulate(design, simulated_count(design), context);
  Examination examination(design, context);
  examination.samples_ = {.labels = std::move(trials.labels), .targets = std::move(trials.targets)};
  examination.sources_.resize(trials.readings.rows());
  examination.readings_ = std::move(trials.readings);
  examination.yardstick_ = yardstick_for(design, references, nullptr);
  return examination;
}

void Examination::take_readings() {
  const std::vector<double> noise = stated_noise(design_);
  const bool own_readings = design_.measurements.kind == Measurements::Kind::all_columns;
  if (own_readings && !simulated_ && noise.empty()) return;
  readings_ = simulated_ ? simulate_readings(design_, samples_.rows, context_)
                         : design_.measure(samples_.rows, context_);
  add_noise(readings_, noise, design_.decoder->reading_rule(),
            Stream(context_.seed, "instrument noise"));
}

Matrix Examination::harmed_readings(Fault fault) const {
  Matrix readings = read_all(this->readings());
  if (fault.noise > 0) {
    std::vector<double> deviations = yardstick_of(readings, true).weights;
    for (double& weight : deviations) weight = weight > 0 ? fault.noise / std::sqrt(weight) : 0;
    add_noise(readings, deviations, design_.decoder->reading_rule(),
              Stream(context_.seed, "added noise"));
  }
  for (Index row = 0; fault.dead >= 0 && row < readings.rows(); ++row) {
    readings(row, fault.dead) = std::nan("");
  }
  return readings;
}

Tally Examination::tally_readings(const Data& readings) const {
  if (design_.question == Question::topics) {
    return {.words = word_log_likelihoods(design_.decode(readings, context_).values,
                                          design_.summary.topics.components, words_.held_out.view(),
                                          context_)};
  }
  // Whole fields for every row could be larger than the caller's own data.
  constexpr Index cells_at_once = 2'000'000;
  const Index step = std::max<Index>(128, cells_at_once / design_.n_outputs());
  const bool for_labels = design_.question == Question::label;
  const Data truth = design_.question == Question::field ? samples_.rows : Data(samples_.targets);
  const std::vector<Index> rows = index_range(readings.rows());
  Tally tally = empty_tally(design_.question, readings.rows(), design_.n_outputs());
  for (Index first = 0; first < readings.rows(); first += step) {
    const auto block = std::span(rows).subspan(first, std::min(step, readings.rows() - first));
    const Answers answers = design_.decode(readings.select_rows(block), context_,
                                           !for_labels && design_.decoder->gives_deviations());
    if (for_labels) {
      add_labels(answers, std::span(samples_.labels).subspan(first), first, tally);
    } else {
      add_errors(answers, truth.select_rows(block), yardstick_, first, tally, context_);
    }
  }
  return tally;
}

Tally Examination::tally(Fault fault) const {
  Tally tally;
  if (is_cascade(design_)) {
    CascadeOutcomes outcomes = run_cascade(design_, samples_.rows, context_);
    tally = {.labels = samples_.labels,
             .predicted = std::move(outcomes.labels),
             .costs = std::move(outcomes.costs),
             .n_classes = design_.n_outputs()};
  } else if (fault.noise > 0 || fault.dead >= 0) {
    const Matrix harmed = harmed_readings(fault);
    tally = tally_readings(harmed);
  } else {
    tally = tally_readings(readings());
  }
  tally.rows = sources_;
  return tally;
}

void number_simulated_samples(const Examples& spectra, int split, Tally& tally) {
  std::map<int, Index> n_replicates;
  for (const int label : spectra.labels) ++n_replicates[label];
  const Index n = std::ssize(tally.rows);
  for (Index i = 0; i < n; ++i) {
    const Index row = tally.rows[i];
    // Rows without labels are measured mixtures, each with quirks of its own.
    const bool alone =
        spectra.labels.empty() ? spectra.targets.empty() : n_replicates[spectra.labels[row]] == 1;
    tally.rows[i] = alone                    ? -1 - (split * n + i)
                    : spectra.groups.empty() ? row
                                             : spectra.groups[row];
  }
}

Scores evaluate(const Design& design, const Examples& examples, const Context& context) {
  const auto examination = Examination::of_rows(design, examples, nullptr, context);
  const bool simulated = examination.simulated();
  Tally tally = examination.tally();
  if (simulated) number_simulated_samples(examples, 0, tally);
  Scores scores = summarise(std::array{&tally},
                            simulated ? Examples() : as_recipe_sees(design.recipe, examples), 0);
  if (simulated) scores.n_rows = std::ssize(tally.rows);
  scores.count = design.measurements.count();
  scores.simulated = simulated;
  return scores;
}

}  // namespace fewsense
