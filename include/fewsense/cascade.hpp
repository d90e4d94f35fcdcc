#pragma once

// A cascade is a design that measures one step at a time and stops when it is sure. It is saved,
// loaded and applied like any other. Where its answer is "unsure", `Answers::recognised` is 0.

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "fewsense/design.hpp"

namespace fewsense {

class CascadeDecoder;

/// Costs are in the sensors' `costs` (1 each by default), or in the unit of the exposure. In a
/// `Recipe` these options are the member "cascade", beside those of the fixed design.
struct CascadeOptions {
  /// The greatest share of the answers that may be wrong. Samples that cannot be answered so well
  /// are "unsure". Empty: be as accurate as the fixed design, and always answer.
  std::optional<double> error_rate;
  /// The most that one sample may cost.
  std::optional<double> max_cost;
  /// For spectra, the shortest exposure. Empty: the instrument's own.
  std::optional<double> min_exposure;
  /// What each stage of sensors, or each change of mask, costs besides its measurements.
  double switch_cost = 0;
  /// For targets: read until every standard deviation is this small, in the targets' units. Empty:
  /// until the error is that of the fixed design.
  std::optional<double> max_deviation;
  /// For spectra, the most masks that the mirror array can hold.
  std::optional<Index> max_masks;
};

/// What to measure next. Its spans live as long as the design's decoder.
struct Step {
  /// The columns to read; empty for spectra.
  std::span<const Index> sensors;
  /// A row of the design's masks; -1 for sensors.
  Index mask = -1;
  double exposure = 0;
  /// One for each sensor or detector.
  Index n_readings = 0;
  double cost = 0;
};

bool is_cascade(const Design& design);

/// One sample being measured. Only the constructor allocates. One thread uses a run at a time, but
/// runs may share a design, and may outlive it.
class CascadeRun {
 public:
  static constexpr int unsure = -1;

  explicit CascadeRun(const Design& design);

  /// Forgets every reading, for the next sample.
  void restart();
  /// The step that awaits its readings, or nothing once the run is over.
  const std::optional<Step>& next() const { return step_; }
  /// Takes that step's readings, of which NaN is a dead sensor. A refusal changes nothing.
  void update(std::span<const double> readings);

  /// The answer. It is `unsure` until the run is over, and after it if the cascade gave up. For
  /// targets it ends as 0.
  int label() const;
  /// Each class's probability, given the readings so far. Empty for targets.
  std::span<const double> probabilities() const;
  /// The greatest of them, or NaN.
  double probability() const;
  /// The outputs so far, as in `Answers`. Only targets have deviations.
  std::span<const double> values() const;
  std::span<const double> deviations() const;
  /// The columns whose readings were impossible, and were taken as dead.
  std::span<const Index> suspects() const { return suspects_; }
  double cost() const { return cost_; }
  Index n_steps() const { return n_steps_; }

 private:
  std::shared_ptr<const CascadeDecoder> decoder_;
  std::vector<double> state_;
  std::vector<Index> suspects_;
  std::optional<Step> step_;
  double cost_ = 0;
  Index n_steps_ = 0;
};

/// One entry for each run.
struct CascadeOutcomes {
  /// These two are empty for targets.
  std::vector<int> labels;
  std::vector<double> probabilities;
  std::vector<double> costs;
  std::vector<Index> n_steps;
  /// runs x targets. Empty for classes.
  Matrix values;
  Matrix deviations;

  /// `truth` has each run's true class.
  CascadeScore score(std::span<const int> truth) const;
  /// For targets. The `error_rate` is the root mean squared error over their standard deviation.
  CascadeScore score(const Matrix& truth) const;
};

/// Runs the cascade on each full-width row. Spectra pass through the simulated instrument, with
/// fresh noise for each row, drawn from the context's seed.
CascadeOutcomes run_cascade(const Design& design, const Data& rows, const Context& context = {});

/// `design.summary.cascade`. Refuses a design that is not a cascade.
CascadeSummary cascade_summary(const Design& design);

}  // namespace fewsense
