#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <vector>

#include "cascade/sensor_policy.hpp"
#include "cascade/stepping.hpp"
#include "pipeline/pipeline.hpp"

namespace fewsense::cascade {

/// Where a run stands after a step.
struct Status {
  /// The likeliest class's probability. For a regressor, minus the greatest standard deviation.
  double confidence = 0;
  /// The expected loss, times the share of the bundles that are unread, over the next one's cost.
  double risk = 0;
  /// The nats that the next bundle is expected to tell.
  double gain = 0;
};

/// A run stops when it is confident enough and risk * gain^gain_power is below the threshold, or
/// when no bundle is left that it can afford. If it is then not confident enough, it is unsure.
struct StoppingRule {
  std::optional<double> least_confidence;
  double threshold = 0;
  double gain_power = 0;

  bool is_confident(const Status& status) const {
    return !least_confidence || status.confidence >= *least_confidence;
  }
  double value_of_reading(const Status& status) const;
  bool stops(const Status& status) const {
    return is_confident(status) && value_of_reading(status) < threshold;
  }
};

void visit_fields(StoppingRule& rule, auto&& visit) {
  visit("least_confidence", rule.least_confidence);
  visit("threshold", rule.threshold);
  visit("gain_power", rule.gain_power);
}

/// For a band of steps. The classes' scores are the offsets, plus the weights times the network's
/// outputs and the logs of the Gaussians' and the latent classes' probabilities. A regressor has
/// only offsets, to the logs of its variances.
struct Calibration {
  Index first_step = 1;
  std::vector<double> weights;
  std::vector<double> offsets;
};

void visit_fields(Calibration& calibration, auto&& visit) {
  visit("first_step", calibration.first_step);
  visit("weights", calibration.weights);
  visit("offsets", calibration.offsets);
}

/// A standardised target's variance from the network's output for it, which may be far off where
/// the network never trained.
inline double variance_of(double output) { return std::exp(std::clamp(output, -14.0, 4.0)); }

struct SensorModel {
  /// By sensor: its column, and the standard deviation that a simulation adds.
  std::vector<Index> columns;
  std::vector<double> noise;
  Policy policy;
  /// From `Episode::network_inputs` to the classes' scores, or to the standardised targets and then
  /// the logs of their variances.
  Network network;
  /// Only a regressor has it.
  std::optional<Standardiser> targets;
  /// In the order of their steps.
  std::vector<Calibration> calibrations;
  /// A sample is unfamiliar beyond this `GaussianPosterior::distance_ratio`.
  double familiar_ratio = std::numeric_limits<double>::infinity();
  /// The fixed design's share of the answer, once every bundle is read.
  double fixed_share = 0.5;
  StoppingRule stopping;

  Index n_outputs() const { return targets ? targets->n_inputs() : policy.n_classes(); }
};

void visit_fields(SensorModel& model, auto&& visit) {
  visit("columns", model.columns);
  visit("noise", model.noise);
  visit("policy", model.policy);
  visit("network", model.network);
  visit("targets", model.targets);
  visit("calibrations", model.calibrations);
  visit("familiar_ratio", model.familiar_ratio);
  visit("fixed_share", model.fixed_share);
  visit("stopping", model.stopping);
}

class SensorCascade final : public CascadeDecoder {
 public:
  /// Refuses parts that do not fit together. `fixed` is the pipeline of all the sensors.
  SensorCascade(SensorModel model, const std::shared_ptr<const Decoder>& fixed);
  static std::shared_ptr<const Decoder> read(const Record& record);
  /// A file's decoder of format 1, as format 2 has it.
  static Record migrated(const Record& old);

  const SensorModel& model() const { return model_; }
  std::shared_ptr<const Decoder> fixed() const { return fixed_; }

  Index n_readings() const override { return std::ssize(model_.columns); }
  Index n_outputs() const override { return model_.n_outputs(); }
  bool gives_deviations() const override { return model_.targets.has_value(); }
  bool screen(std::span<double> readings, std::span<double> workspace) const override;
  std::span<const Index> longest_runs() const override { return fixed_->longest_runs(); }
  void check(const Design& design) const override;
  Record write() const override;

  Index state_size() const override { return state_size_; }
  Index max_step_readings() const override { return n_readings(); }
  bool believes(const Step& step, Index place, double reading) const override;
  void start(std::span<double> state) const override;
  std::optional<Step> choose(std::span<double> state, double cost_so_far) const override;
  void update(std::span<double> state, const Step& step,
              std::span<const double> readings) const override;
  bool has_answer(std::span<const double> state) const override;
  void read_step(std::span<const double> sample, const Step& step, Random* noise,
                 std::span<double> readings) const override;

  /// Where a run stood when `choose` was last called.
  Status status(std::span<const double> state) const;

 private:
  struct Run;
  Index bundle_of(const Step& step) const;
  bool is_impossible(Index sensor, double reading) const;
  void answer_unread(Run& run) const;
  void answer(Run& run) const;
  void mix_in_fixed(Run& run) const;

  SensorModel model_;
  std::shared_ptr<const Pipeline> fixed_;
  /// The bundles' columns in turn, which steps point into, and where each bundle's begin.
  std::vector<Index> bundled_columns_;
  std::vector<Index> bundle_starts_;
  std::vector<double> first_ratios_;
  Index state_size_ = 0;
};

}  // namespace fewsense::cascade
