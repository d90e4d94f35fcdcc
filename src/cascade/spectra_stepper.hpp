#pragma once

#include "cascade/stepping.hpp"
#include "spectra/detector.hpp"
#include "spectra/instrument.hpp"
#include "spectra/replicates.hpp"

namespace fewsense::spectra {

/// All that an adaptive spectrometer needs while it runs. Its last class is the strangers, whose
/// references stand for any substance that is not among the others.
struct AdaptivePlan {
  /// With a whole exposure of 1, so that counts are rates.
  Instrument instrument;
  /// references x readings: the count rates from light, through each mask of the bank.
  Matrix rates;
  /// Each reference's class, rising.
  std::vector<int> labels;
  /// A factor on each class's probability when a mask is chosen, greater for those slow to confirm.
  std::vector<double> emphasis;
  /// The strangers' prior weight, where each other class has 1.
  double stranger_weight = 0;
  double min_exposure = 0;
  double switch_cost = 0;
  double max_cost = 0;
  /// A run is sure once the other classes together have no more than this probability.
  double doubt = 0;
  /// A run gives up once the best mask moves the odds by fewer nats than this in unit exposure.
  double least_pace = 0;
  /// Whether a run that ends in doubt still answers.
  bool always_answers = true;
  /// Whether it does so even if the counts favour the strangers.
  bool closed_set = true;
  /// The relative error of a step's count.
  double spread = 0;
};

void visit_fields(AdaptivePlan& plan, auto&& visit) {
  visit("instrument", plan.instrument);
  visit("rates", plan.rates);
  visit("labels", plan.labels);
  visit("emphasis", plan.emphasis);
  visit("stranger_weight", plan.stranger_weight);
  visit("min_exposure", plan.min_exposure);
  visit("switch_cost", plan.switch_cost);
  visit("max_cost", plan.max_cost);
  visit("doubt", plan.doubt);
  visit("least_pace", plan.least_pace);
  visit("always_answers", plan.always_answers);
  visit("closed_set", plan.closed_set);
  visit("spread", plan.spread);
}

/// Keeps the posterior over references and their brightness, and shows the mask through which
/// information about the class arrives fastest. The posterior is exact without dark counts or a
/// spread; otherwise the brightness is fitted by a gamma again after each step.
class SpectrumStepper final : public CascadeDecoder {
 public:
  explicit SpectrumStepper(AdaptivePlan plan);
  static std::shared_ptr<const Decoder> read(const Record& record);

  Index n_readings() const override { return plan_.rates.cols(); }
  Index n_outputs() const override { return stranger(); }
  /// A sample is familiar unless a run on it finds a stranger.
  bool screen(std::span<double> rates, std::span<double> workspace) const override;
  void decode_block(const Data& rates, Index begin, Index end, Answers& answers) const override;
  Matrix measure(const Design& design, const Data& rows, const Context& context) const override;
  void check(const Design& design) const override;
  Record write() const override { return Record::of(plan_); }

  Index state_size() const override { return 2 * n_outputs() + n_references() + 4 * n_terms() + 5; }
  Index max_step_readings() const override { return n_detectors(plan_.instrument); }
  bool believes(const Step& step, Index place, double reading) const override;
  void start(std::span<double> state) const override;
  std::optional<Step> choose(std::span<double> state, double cost_so_far) const override;
  void update(std::span<double> state, const Step& step,
              std::span<const double> readings) const override;
  bool has_answer(std::span<const double> state) const override;
  void read_step(std::span<const double> sample, const Step& step, Random* noise,
                 std::span<double> readings) const override;
  void vary_sample(std::span<double> sample, Random& noise) const override;

  /// What a choice of mask is made for. A class's expected rate through a mask is the sum over its
  /// references of their rates times their `amounts`.
  struct Weighing {
    std::span<double> class_weights;
    std::span<double> amounts;
  };
  Weighing weighing(std::span<double> state) const;
  /// The chance that the likeliest class is wrong, the stranger's included.
  double doubt(std::span<const double> state) const;
  /// The same if the sample is of a known class, and its brightness is as planned.
  double planned_doubt(std::span<double> state) const;

  const AdaptivePlan& plan() const { return plan_; }
  /// The references that are not strangers come first.
  Index n_known() const { return class_starts_[n_outputs()]; }
  Index n_masks() const { return n_readings() / max_step_readings(); }

 private:
  /// The parts of a run's state. A term is a part of the brightness prior with a reference.
  struct Belief {
    /// Given that the sample is of a known class.
    std::span<double> probabilities;
    /// The odds that it is not; infinite once that is settled.
    double& stranger_odds;
    /// 1 until a photon has been counted, unless one of the references is dark.
    double& lacks_light;
    Weighing weighing;
    std::span<double> log_weights;
    std::span<double> weights;
    std::span<double> shapes;
    std::span<double> rates;
    double& shown_mask;
    double& n_steps;
  };
  struct Choice {
    Index mask = 0;
    /// In nats for unit exposure: through that mask, and through the one already shown.
    double information = 0;
    double shown_information = 0;
  };

  Index stranger() const { return std::ssize(plan_.emphasis) - 1; }
  Index n_references() const { return plan_.rates.rows(); }
  Index n_terms() const { return n_references() * std::ssize(prior_); }
  Belief belief_in(std::span<double> state) const;
  double stranger_odds(std::span<const double> state) const { return state[n_outputs()]; }
  bool lacks_light(std::span<const double> state) const { return state[n_outputs() + 1] > 0; }
  double prior_stranger_odds() const { return plan_.stranger_weight / double(n_outputs()); }
  bool drop_impossible(std::span<double> rates) const;
  bool seems_known(std::span<const double> state) const;
  void summarise(const Belief& belief) const;
  void emphasise(std::span<double> class_weights) const;
  void handicap_strangers(const Belief& belief, double count) const;
  void update_exactly(const Belief& belief, Index reading, double exposure, double count) const;
  Choice most_informative(const Belief& belief) const;

  AdaptivePlan plan_;
  Detector detector_;
  std::vector<GammaPrior> prior_;
  BrightnessRange brightness_;
  std::vector<double> log_shares_;
  /// Each class's first reference, and then their number.
  std::vector<Index> class_starts_;
  bool has_dark_reference_ = false;
  /// readings x references.
  Matrix rates_by_reading_;
  /// The greatest rate, and the rates as fractions of it, in blocks of masks for each detector.
  double unit_;
  std::vector<FloatMatrix> relative_rates_;
};

/// `Task::migrate_format_1` and `Task::refit`. Standards are rows of count rates.
void migrate_cascade(Record& file);
Design recalibrate_cascade(const Design& planned, const Examples& standards,
                           const Context& context);

/// Runs `n_runs` samples, of each class in turn, and calls watch(run, label, state, step, cost)
/// before each step and once more, with no step, at the end. `samples` are count rates. Runs are in
/// blocks of `runs_in_block`, each on one thread.
constexpr Index runs_in_block = 50;
using RunWatcher = std::function<void(Index run, int label, std::span<double> state,
                                      const std::optional<Step>& step, double cost)>;
void watch_runs(const SpectrumStepper& stepper, const Labelled& samples, Index n_runs,
                Stream stream, const Context& context, const RunWatcher& watch);

}  // namespace fewsense::spectra
