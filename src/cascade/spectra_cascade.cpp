#include "cascade/spectra_bank.hpp"
#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"

namespace fewsense {
namespace spectra {
namespace {

/// Samples to simulate, as count rates through the bank.
struct TestSamples {
  Labelled rates;
  /// They are the plan's own references. Its posterior then gives each answer's chance of being
  /// wrong, which is far less noisy than a count of the wrong ones.
  bool are_references = true;
};

/// How runs fare if they stop at each of several falling doubts, the last of which is the plan's.
std::vector<CascadeScore> score_doubts(const AdaptivePlan& plan, const std::vector<double>& doubts,
                                       const TestSamples& samples, Stream stream,
                                       const Context& context) {
  const SpectrumStepper stepper(plan);
  const Index n_classes = stepper.n_outputs();
  const double wanted = samples.are_references ? 5000 : 20'000;
  const double affordable = std::max(1000.0, 1e4 * wanted / double(plan.rates.size()));
  const Index n_runs = n_classes * block_count(Index(std::min(wanted, affordable)), n_classes);
  std::vector blocks(block_count(n_runs, runs_in_block), std::vector<RunSums>(doubts.size()));
  std::vector<std::size_t> n_reached(n_runs);
  watch_runs(stepper, samples.rates, n_runs, stream, context,
             [&](Index run, int label, std::span<double> state, const std::optional<Step>& step,
                 double cost) {
               const Index leader = argmax(state.first(n_classes));
               const double wrong =
                   samples.are_references ? stepper.planned_doubt(state) : double(leader != label);
               for (std::size_t& level = n_reached[run]; level < doubts.size(); ++level) {
                 const bool sure = stepper.doubt(state) <= doubts[level];
                 if (step && !sure) return;
                 blocks[run / runs_in_block][level].add_run(sure || stepper.has_answer(state),
                                                            wrong, cost);
               }
             });
  std::vector<CascadeScore> scores(doubts.size());
  for (std::size_t level = 0; level < doubts.size(); ++level) {
    RunSums sums;
    for (const std::vector<RunSums>& block : blocks) sums.add(block[level]);
    scores[level] = sums.score();
  }
  return scores;
}

/// The greatest doubt at which runs may stop and keep to the error rate; failing that, the safest.
double calibrated_doubt(AdaptivePlan plan, double error_rate, const TestSamples& samples,
                        const Context& context) {
  constexpr int n_levels = 256;
  const double stricter = !samples.are_references ? 1e-4 : plan.always_answers ? 0.1 : 0.8;
  std::vector<double> doubts(n_levels);
  for (int level = 0; level < n_levels; ++level) {
    doubts[level] = std::pow(stricter * error_rate, double(level + 1) / n_levels);
  }
  plan.doubt = doubts.back();
  const std::vector<CascadeScore> scores =
      score_doubts(plan, doubts, samples, Stream(context.seed, "calibrating runs"), context);
  // Room for the noise of this simulation.
  const double allowed = error_rate * (samples.are_references ? 0.98 : 0.9);
  const auto enough = std::ranges::find_if(scores, [&](const CascadeScore& score) {
    return score.error_rate <= allowed && score.unsure_rate < 0.99;
  });
  if (enough != scores.end()) return doubts[enough - scores.begin()];
  require(plan.always_answers, "error_rate is ", error_rate, ", which these spectra cannot reach",
          "; allow a greater error_rate or max_cost");
  return doubts[std::ranges::min_element(scores, {}, &CascadeScore::error_rate) - scores.begin()];
}

AdaptivePlan first_plan(const Instrument& instrument, const CascadeOptions& cascade,
                        std::vector<int> labels, Index n_classes, double error_rate) {
  labels.push_back(int(n_classes));
  AdaptivePlan plan{
      .instrument = with_total(instrument, 1),
      .labels = std::move(labels),
      .emphasis = std::vector<double>(n_classes + 1, 1),
      // So little that it delays no run, even if it is just like one of the references.
      .stranger_weight = std::min(0.025, error_rate / 2),
      .min_exposure = std::max(cascade.min_exposure.value_or(0), instrument.min_exposure),
      .switch_cost = cascade.switch_cost,
      .max_cost = cascade.max_cost.value_or(1e100),
      .doubt = std::min(0.1, 2 * error_rate),
      // It need only equal the fixed design, which learns nothing at this pace.
      .least_pace = cascade.error_rate ? 0 : 0.1 / total_of(instrument),
      .always_answers = !cascade.error_rate};
  plan.instrument.min_exposure = 0;
  require(plan.max_cost >= plan.min_exposure + plan.switch_cost, "max_cost is ", plan.max_cost,
          ", which does not pay for one step of min_exposure ", plan.min_exposure,
          " and switch_cost ", plan.switch_cost);
  return plan;
}

/// The references' light, and then the stranger's: their mean, with its peaks flattened.
Matrix with_stranger(const Matrix& light) {
  Matrix all(light.rows() + 1, light.cols());
  std::ranges::copy(light, all.begin());
  auto stranger = as_eigen(all).row(light.rows());
  stranger = as_eigen(light).colwise().sum().array().pow(0.2);
  stranger *= as_eigen(light).sum() / double(light.rows()) / stranger.sum();
  return all;
}

/// A plan that does not yet know when to stop, its masks, and samples that took no part in them.
struct Draft {
  AdaptivePlan plan;
  Measurements masks;
  TestSamples samples;
};

Draft draft_on(const Split& split, const Examples& examples, const Instrument& instrument,
               const CascadeOptions& cascade, double error_rate, const Context& context) {
  const Index n_classes = std::ssize(class_names(examples));
  const Labelled references =
      design_references(labelled_light(select_rows(examples, split.train), instrument), n_classes);
  AdaptivePlan plan = first_plan(instrument, cascade, references.labels, n_classes, error_rate);
  Bank bank = design_bank(with_stranger(references.rows), plan, context);
  // With no sample in the beam, a run must still end.
  if (!cascade.max_cost && bank.greatest_cost > 0) plan.max_cost = 20 * bank.greatest_cost;

  const Examples tested = select_rows(examples, split.test);
  TestSamples samples{
      {light_counts(plan.instrument, bank.masks, tested.rows, context), tested.labels},
      std::ssize(references.labels) == examples.rows.rows()};
  return {std::move(plan), std::move(bank.masks), std::move(samples)};
}

CascadeScore score_at(double doubt, Draft draft, const Context& context) {
  draft.plan.doubt = doubt;
  return score_doubts(draft.plan, {doubt}, draft.samples, Stream(context.seed, "fresh runs"),
                      context)[0];
}

/// The error of the fixed design that spends `cost`, switches included.
double fixed_error_at(double cost, const Examples& examples, SpectrumOptions options,
                      double switch_cost, const Context& context) {
  const Index n_masks = options.masks.empty() ? options.n_masks.value_or(0) : options.masks.rows();
  const double total = std::max(1e-15, cost - switch_cost * double(n_masks));
  options.instrument = with_total(options.instrument, total);
  return *design_spectrum_classifier(examples, options, context).summary.spectra.error_rate;
}

void note_shortfalls(const CascadeSummary& summary, const CascadeOptions& cascade, Design& design) {
  if (summary.unsure_rate > 0.02) {
    design.warnings.push_back(concat(
        "to keep to error_rate ", *cascade.error_rate, ", ", std::round(100 * summary.unsure_rate),
        "% of the samples end unsure: some substances are too alike, or max_cost is too low"));
  }
  if (!cascade.error_rate && summary.error_rate > 1.1 * summary.fixed_error_rate + 1e-3) {
    design.warnings.push_back(concat("the cascade's error rate of ", summary.error_rate,
                                     " cannot reach the fixed design's ",
                                     summary.fixed_error_rate));
  }
}

}  // namespace
}  // namespace spectra

Design design_spectrum_cascade(const Examples& examples, const SpectrumOptions& options,
                               const CascadeOptions& cascade, const Context& context) {
  using namespace spectra;
  check_cascade_options(cascade);
  Design design =
      begin_design("spectrum_cascade", Record::of(WithCascade<SpectrumOptions>{options, cascade}),
                   Question::label, examples, context);
  design.warnings.clear();
  const Index n_classes = std::ssize(design.output_names);
  require_between("the number of substances in a cascade", double(n_classes), 2, 500);
  const Design fixed = design_spectrum_classifier(examples, options, context);
  CascadeSummary summary;
  summary.fixed_error_rate = *fixed.summary.spectra.error_rate;
  summary.fixed_cost =
      total_of(options.instrument) + cascade.switch_cost * double(fixed.measurements.masks.rows());
  const double error_rate = cascade.error_rate.value_or(std::max(1e-5, summary.fixed_error_rate));
  require_between("error_rate", error_rate, 1e-9, 1);

  // Replicates that the references leave out show how far the posterior can be trusted.
  const std::vector<Split> folds = replicate_folds(examples, 3, context.seed);
  const std::vector<Index> all = index_range(examples.rows.rows());
  const auto draft_for = [&](const Split& split) {
    return draft_on(split, examples, options.instrument, cascade, error_rate, context);
  };
  Draft draft = draft_for(folds.empty() ? Split{all, all} : folds[0]);
  report_progress(context, "calibrating when to stop", 0);
  draft.plan.doubt = calibrated_doubt(draft.plan, error_rate, draft.samples, context);
  // The doubt was fitted to those replicates, so it is scored on others, with masks of their own.
  static_cast<CascadeScore&>(summary) =
      score_at(draft.plan.doubt, folds.size() > 1 ? draft_for(folds[1]) : draft, context);
  summary.equal_cost_error_rate =
      fixed_error_at(summary.mean_cost, examples, options, cascade.switch_cost, context);
  note_shortfalls(summary, cascade, design);
  design.summary.cascade = summary;
  design.summary.spectra.held_out = fixed.summary.spectra.held_out;
  design.measurements = std::move(draft.masks);
  design.decoder = std::make_shared<SpectrumStepper>(std::move(draft.plan));
  return design;
}

}  // namespace fewsense
