#pragma once

#include <optional>
#include <span>

#include "design/options.hpp"
#include "design/task.hpp"
#include "fewsense/cascade.hpp"
#include "kernels/random.hpp"

namespace fewsense {

/// The decoder of a cascade. All that a run knows lies in its `state`, of `state_size()` numbers,
/// whose first `n_outputs()` are the classes' probabilities, or the targets' values, which their
/// standard deviations then follow. No method below may allocate.
class CascadeDecoder : public Decoder {
 public:
  virtual Index state_size() const = 0;
  /// The most readings that one step takes.
  virtual Index max_step_readings() const = 0;
  /// A live step's readings are checked against this.
  virtual ValueRule step_rule() const { return reading_rule(); }

  /// Whether `update` takes the reading at this place in a step as given, rather than as dead.
  virtual bool believes(const Step& /*step*/, Index /*place*/, double /*reading*/) const {
    return true;
  }

  virtual void start(std::span<double> state) const = 0;
  /// The next step, or nothing if the run is over. It is called once after `start` and once after
  /// each `update`. It keeps the cap on cost, and must end every run, whatever the readings.
  virtual std::optional<Step> choose(std::span<double> state, double cost_so_far) const = 0;
  virtual void update(std::span<double> state, const Step& step,
                      std::span<const double> readings) const = 0;
  /// Whether a run that is over has an answer.
  virtual bool has_answer(std::span<const double> state) const = 0;

  /// What a step reads from a sample, which is one row of `measure`'s result. Without `noise`, that
  /// is the readings' expected value.
  virtual void read_step(std::span<const double> sample, const Step& step, Random* noise,
                         std::span<double> readings) const = 0;
  /// Varies a sample as the instrument's model does once for each run, as in its brightness.
  virtual void vary_sample(std::span<double> /*sample*/, Random& /*noise*/) const {}

  struct Outcome {
    /// `CascadeRun::unsure` if there is no answer.
    int label = 0;
    double cost = 0;
    Index n_steps = 0;
  };
  /// A whole run on one sample. It leaves the state at the start of the workspace.
  Outcome run(std::span<const double> sample, Random* noise, std::span<double> workspace) const {
    return run(sample, noise, workspace, [](const std::optional<Step>&, const Outcome&) {});
  }
  /// The same, calling watch(step, outcome so far) before each step and, with no step, at the end.
  template <class Watch>
  Outcome run(std::span<const double> sample, Random* noise, std::span<double> workspace,
              Watch watch) const;
  /// The label of a run that is over.
  int label(std::span<const double> state) const;

  Index workspace_size() const final { return state_size() + max_step_readings(); }
  /// A run without noise.
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const override;
};

template <class Watch>
CascadeDecoder::Outcome CascadeDecoder::run(std::span<const double> sample, Random* noise,
                                            std::span<double> workspace, Watch watch) const {
  const auto state = workspace.first(state_size());
  Outcome outcome;
  start(state);
  while (const auto step = choose(state, outcome.cost)) {
    watch(step, outcome);
    const auto readings = workspace.subspan(state.size(), step->n_readings);
    read_step(sample, *step, noise, readings);
    update(state, *step, readings);
    outcome.cost += step->cost;
    ++outcome.n_steps;
  }
  outcome.label = label(state);
  watch(std::nullopt, outcome);
  return outcome;
}

/// Sums over runs.
struct RunSums {
  double n_runs = 0;
  double answered = 0;
  double wrong = 0;
  double cost = 0;

  /// `wrongness` is 0 or 1, or the chance that the answer is wrong.
  void add_run(bool answers, double wrongness, double its_cost) {
    n_runs += 1;
    answered += double(answers);
    wrong += answers ? wrongness : 0;
    cost += its_cost;
  }
  void add(const RunSums& other);
  CascadeScore score() const;
};

/// Runs a cascade on each of the samples, which are rows of `measure`'s result, with noise.
CascadeOutcomes run_samples(const CascadeDecoder& decoder, const Data& samples, Stream noise,
                            const Context& context);

void visit_fields(CascadeOptions& options, auto&& visit) {
  visit("error_rate", options.error_rate,
        Option{Role::stopping,
               "The greatest share of answers that may be wrong; by default, be as accurate as the "
               "fixed design and always answer."});
  visit("max_cost", options.max_cost,
        Option{Role::stopping,
               "The most that one sample may cost; given an error rate, one still in doubt is then "
               "unsure."});
  visit("min_exposure", options.min_exposure,
        Option{Role::limit, "For spectra, the shortest exposure of a step, in photons or time."});
  visit("switch_cost", options.switch_cost,
        Option{
            Role::stopping,
            "What each stage of sensors, or each change of mask, costs besides its measurements."});
  visit("max_deviation", options.max_deviation,
        Option{Role::stopping,
               "For targets, read until every standard deviation is this small; by default, until "
               "the error is that of the fixed design."});
  visit("max_masks", options.max_masks,
        Option{Role::stopping,
               "For spectra, the most masks that a cascade may choose among, as the mirror array "
               "holds."});
}

void check_cascade_options(const CascadeOptions& options, Question question = Question::label);

/// The options of a cascade's task: those of its fixed design, and the member "cascade".
template <class FixedOptions>
struct WithCascade {
  FixedOptions fixed;
  CascadeOptions cascade;
};

template <class FixedOptions>
void visit_fields(WithCascade<FixedOptions>& options, auto&& visit) {
  visit_fields(options.fixed, visit);
  visit("cascade", options.cascade);
}

/// `Task::fit` for a cascade's function with typed options.
template <class FixedOptions, Design (*design)(const Examples&, const FixedOptions&,
                                               const CascadeOptions&, const Context&)>
Design fit_cascade_with(const Examples& examples, const Record& options, const Context& context) {
  const auto both = options.as_options<WithCascade<FixedOptions>>();
  return design(examples, both.fixed, both.cascade, context);
}

}  // namespace fewsense
