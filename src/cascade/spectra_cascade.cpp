#include "cascade/spectra_bank.hpp"
#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "design/usable.hpp"
#include "spectra/calibration.hpp"
#include "spectra/class_model.hpp"
#include "spectra/simulator.hpp"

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
  const double wanted =
      samples.are_references ? settings.cascade.n_runs : settings.cascade.n_counted_runs;
  const double affordable =
      std::max(1000.0, settings.cascade.affordable_rates * wanted / double(plan.rates.size()));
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
  // The strangers' weight was set for the plan's doubt, and a greater one would let them pass.
  const double loosest = plan.closed_set ? 1 : plan.doubt;
  const double strictest = std::min(stricter * error_rate, loosest);
  std::vector<double> doubts(n_levels);
  for (int level = 0; level < n_levels; ++level) {
    doubts[level] = loosest * std::pow(strictest / loosest, double(level + 1) / n_levels);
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

/// What a run must achieve: its share of wrong answers, and the factor by which its counts must
/// favour its answer over the strangers.
struct Aim {
  double error_rate;
  double confirming_evidence;
};

AdaptivePlan first_plan(const Library& library, const CascadeOptions& cascade, bool closed_set,
                        Aim aim) {
  const auto [error_rate, confirming_evidence] = aim;
  const Instrument& instrument = library.instrument();
  const double doubt = std::min(0.1, 2 * error_rate);
  const bool is_exact =
      closed_set && library.drift().n_effects() == 0 && Detector(instrument).is_perfect();
  AdaptivePlan plan{
      .instrument = with_total(instrument, 1),
      .emphasis = std::vector<double>(library.n_classes() + 1, 1),
      // In a closed set, so little that it delays no run, even if it is just like a reference.
      .stranger_weight = closed_set ? std::min(0.025, error_rate / 2)
                                    : double(library.n_classes()) * doubt * confirming_evidence,
      .min_exposure = std::max(cascade.min_exposure.value_or(0), instrument.min_exposure),
      .switch_cost = cascade.switch_cost,
      .max_cost = cascade.max_cost.value_or(1e100),
      .doubt = doubt,
      // It need only equal the fixed design, which learns nothing at this pace.
      .least_pace = cascade.error_rate ? 0 : 0.1 / total_of(instrument),
      .always_answers = !cascade.error_rate,
      .closed_set = closed_set,
      .spread = is_exact ? 0 : settings.cascade.spread};
  plan.instrument.min_exposure = 0;
  require(plan.max_cost >= plan.min_exposure + plan.switch_cost, "max_cost is ", plan.max_cost,
          ", which does not pay for one step of min_exposure ", plan.min_exposure,
          " and switch_cost ", plan.switch_cost);
  return plan;
}

/// A closed set's one stranger, for light that is no sample: the references' mean, flattened.
Matrix flat_stranger(const Matrix& light) {
  Matrix stranger(1, light.cols());
  as_eigen(stranger) = as_eigen(light).colwise().sum().array().pow(0.2);
  as_eigen(stranger) *= as_eigen(light).sum() / double(light.rows()) / as_eigen(stranger).sum();
  return stranger;
}

TestSamples known_references(const AdaptivePlan& plan) {
  const Index n_known =
      std::ranges::lower_bound(plan.labels, plan.labels.back()) - plan.labels.begin();
  return {take_rows({plan.rates, plan.labels}, index_range(n_known))};
}

/// A plan that does not yet know when to stop, its masks, and samples that took no part in them.
struct Draft {
  AdaptivePlan plan;
  Measurements masks;
  TestSamples samples;
};

Draft draft_on(const Split& split, const Library& library, const CascadeOptions& cascade, Aim aim,
               const Context& context) {
  Labelled light = library.design_references(split.train);
  Matrix strangers = library.strangers(settings.strangers.n_in_cascade, "strangers to rule out");
  AdaptivePlan plan = first_plan(library, cascade, strangers.empty(), aim);
  append_rows(light.rows, strangers.empty() ? flat_stranger(light.rows) : std::move(strangers));
  plan.labels = std::move(light.labels);
  plan.labels.resize(light.rows.rows(), int(library.n_classes()));
  Bank bank = design_bank(light.rows, cascade.max_masks, plan, context);
  // With no sample in the beam, a run must still end.
  if (!cascade.max_cost && bank.greatest_cost > 0) {
    plan.max_cost = settings.cascade.cost_cap_factor * bank.greatest_cost;
  }
  TestSamples samples = known_references(plan);
  if (split.train != split.test || std::ssize(split.train) > library.n_classes()) {
    const Labelled tested = library.drifted_light(split.test);
    samples = {{counts_through(plan.instrument, bank.masks, tested.rows), tested.labels}, false};
  }
  return {std::move(plan), std::move(bank.masks), std::move(samples)};
}

/// Adds to the summary how many steps a sample takes, and how many fresh strangers get a name.
void summarise_runs(const Library& library, const Context& context, Design& design) {
  constexpr Index n_runs = 500;
  const auto& stepper = decoder_as<SpectrumStepper>(design, "a spectrum cascade");
  const auto run = [&](const Matrix& rates) {
    std::vector<Index> rows = index_range(n_runs);
    for (Index& row : rows) row %= rates.rows();
    return run_samples(stepper, fewsense::take_rows(rates, rows),
                       Stream(context.seed, "summarised runs"), context);
  };
  const std::vector<Index> n_steps = run(known_references(stepper.plan()).rates.rows).n_steps;
  design.summary.spectra.mean_steps = double(as_vector(n_steps).sum()) / n_runs;
  const Matrix strangers = library.strangers(n_runs, "strangers to try");
  if (strangers.empty()) return;
  const std::vector<int> labels =
      run(counts_through(stepper.plan().instrument, design.measurements, strangers)).labels;
  design.summary.spectra.stranger_rate =
      1 - double(std::ranges::count(labels, CascadeRun::unsure)) / n_runs;
}

/// Wrong answers over answers, as a cascade's are counted.
double wrong_share(const Design& fixed) {
  const double refused = *fixed.summary.spectra.refusal_rate;
  return std::max(0.0, *fixed.summary.spectra.error_rate - refused) / std::max(1e-9, 1 - refused);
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
  options.closed_set = true;
  return *design_spectrum_classifier(examples, options, context).summary.spectra.error_rate;
}

void note_shortfalls(const CascadeSummary& summary, const CascadeOptions& cascade, bool closed_set,
                     Design& design) {
  // A guard against strangers refuses a few good samples by design.
  const double usual = closed_set ? 0 : 1 / settings.cascade.refusing_evidence;
  if (cascade.error_rate && summary.unsure_rate > 0.02 + usual) {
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

Design recalibrate_cascade(const Design& planned, const Examples& standards,
                           const Context& context) {
  Design design = planned;
  AdaptivePlan plan = decoder_as<SpectrumStepper>(design, "a spectrum cascade").plan();
  const Labelled known = known_references(plan).rates;
  const Index n_known = known.rows.rows();
  // Rates do not tell their exposure, so they are taken to be as precise as this many counts.
  const double exposure =
      settings.cascade.calibration_counts / (as_eigen(known.rows).mean() + least_count);
  const Index width = plan.rates.cols();
  ClassModel model{CountModel{.instrument = plan.instrument,
                              .counts = known.rows,
                              .offsets = std::vector<double>(width)},
                   known.labels, design.n_outputs(),
                   Matrix(plan.rates.view().row_range(n_known, plan.rates.rows()))};
  Matrix counts = read_all(standards.rows);
  for (Matrix* const table : {&model.counts, &model.strangers, &counts})
    as_eigen(*table) *= exposure;
  model = calibrated_classes(PosteriorDecoder(model), {.rows = counts, .labels = standards.labels},
                             References::kept);
  append_rows(model.counts, model.strangers);
  as_eigen(plan.rates) = as_eigen(model.counts) / exposure;
  require(design.summary.cascade.has_value(), "the design does not hold a cascade's summary");
  static_cast<CascadeScore&>(*design.summary.cascade) =
      score_at(plan.doubt, {plan, {}, known_references(plan)}, context);
  design.summary.spectra.held_out.assign(design.n_outputs(), 0);
  design.decoder = std::make_shared<SpectrumStepper>(std::move(plan));
  return design;
}

}  // namespace spectra

Design design_spectrum_cascade(const Examples& given, const SpectrumOptions& options,
                               const CascadeOptions& cascade, const Context& context) {
  using namespace spectra;
  std::vector<std::string> notes;
  const Examples examples = answered_rows(given, notes);
  check_cascade_options(cascade);
  require_between("max_masks", double(cascade.max_masks.value_or(2)), 2, 1e6);
  Design design =
      begin_design("spectrum_cascade", Record::of(WithCascade<SpectrumOptions>{options, cascade}),
                   Question::label, examples, context);
  design.warnings = notes;
  const Index n_classes = std::ssize(design.output_names);
  require_between("the number of substances in a cascade", double(n_classes), 2, 500);
  const Design fixed = design_spectrum_classifier(examples, options, context);
  CascadeSummary summary;
  summary.fixed_error_rate = wrong_share(fixed);
  summary.fixed_cost =
      total_of(options.instrument) + cascade.switch_cost * double(fixed.measurements.masks.rows());
  const double error_rate = cascade.error_rate.value_or(std::max(1e-5, summary.fixed_error_rate));
  require_between("error_rate", error_rate, 1e-9, 1);
  Aim aim{error_rate, settings.cascade.confirming_evidence};
  // Without an error rate it need only let no more strangers pass than the fixed design does.
  if (const auto passing = fixed.summary.spectra.stranger_rate;
      passing > 0 && !cascade.error_rate) {
    aim.confirming_evidence = std::min(aim.confirming_evidence, 1 / *passing);
  }

  // Replicates that the references leave out show how far the posterior can be trusted.
  const std::vector<Split> folds =
      replicate_folds(examples, settings.replicates.n_folds, context.seed);
  const std::vector<Index> all = index_range(examples.rows.rows());
  const Library library(examples, options, context.seed);
  const auto draft_for = [&](const Split& split) {
    return draft_on(split, library, cascade, aim, context);
  };
  Draft draft = draft_for(folds.empty() ? Split{all, all} : folds[0]);
  report_progress(context, "calibrating when to stop", 0);
  draft.plan.doubt = calibrated_doubt(draft.plan, error_rate, draft.samples, context);
  // The doubt was fitted to those replicates, so it is scored on others, with masks of their own.
  static_cast<CascadeScore&>(summary) =
      score_at(draft.plan.doubt, folds.size() > 1 ? draft_for(folds[1]) : draft, context);
  summary.equal_cost_error_rate =
      fixed_error_at(summary.mean_cost, examples, options, cascade.switch_cost, context);
  note_shortfalls(summary, cascade, draft.plan.closed_set, design);
  design.summary.cascade = summary;
  design.summary.spectra.held_out = fixed.summary.spectra.held_out;
  design.measurements = std::move(draft.masks);
  design.decoder = std::make_shared<SpectrumStepper>(std::move(draft.plan));
  summarise_runs(library, context, design);
  return design;
}

}  // namespace fewsense
