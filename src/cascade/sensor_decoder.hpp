#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cascade/sensor_belief.hpp"
#include "cascade/stepping.hpp"
#include "learning/network.hpp"

namespace fewsense::cascade {

/// Sensors that are read together.
struct Stage {
  /// Places in the design's list of sensors.
  std::vector<Index> sensors;
  double cost = 0;
};

void visit_fields(Stage& stage, auto&& visit) {
  visit("sensors", stage.sensors);
  visit("cost", stage.cost);
}

/// Where a run stands after a step.
struct Standing {
  /// The likeliest class's probability.
  double confidence = 0;
  /// The chance of being wrong, times the share of the stages that are unread, over the next one's
  /// cost.
  double doubt = 0;
  /// The nats that the next stage promises.
  double gain = 0;
};

/// A run stops when it is confident enough and doubt * gain^gain_power is below `least_urge`, or
/// when no stage is left that it can afford. If it is then not confident enough, it is unsure.
struct StopRule {
  double least_confidence = 0;
  double least_urge = 0;
  double gain_power = 0;

  bool operator==(const StopRule&) const = default;
  double urge(const Standing& standing) const;
  bool stops(const Standing& standing) const {
    return standing.confidence >= least_confidence && urge(standing) < least_urge;
  }
};

void visit_fields(StopRule& rule, auto&& visit) {
  visit("least_confidence", rule.least_confidence);
  visit("least_urge", rule.least_urge);
  visit("gain_power", rule.gain_power);
}

/// The classes' scores are network_weight * network + belief_weight * log belief + offsets. Once
/// every stage is read, the fixed design's probabilities are mixed in.
struct Blend {
  double network_weight = 1;
  double belief_weight = 0;
  std::vector<double> offsets;
  double fixed_share = 0.5;
};

void visit_fields(Blend& blend, auto&& visit) {
  visit("network_weight", blend.network_weight);
  visit("belief_weight", blend.belief_weight);
  visit("offsets", blend.offsets);
  visit("fixed_share", blend.fixed_share);
}

struct SensorModel {
  /// By sensor. A standardised reading is (reading - mean) * scale.
  std::vector<Index> columns;
  std::vector<double> mean;
  std::vector<double> scale;
  /// The standard deviation that a simulation adds.
  std::vector<double> noise;

  std::vector<Stage> stages;
  std::optional<double> max_cost;
  ClassGaussians gaussians;
  /// From the standardised readings, with the unread ones at their expected values, and then the
  /// root of the share that was read.
  Network network;
  Blend blend;
  StopRule rule;
};

void visit_fields(SensorModel& model, auto&& visit) {
  visit("columns", model.columns);
  visit("mean", model.mean);
  visit("scale", model.scale);
  visit("noise", model.noise);
  visit("stages", model.stages);
  visit("max_cost", model.max_cost);
  visit("gaussians", model.gaussians);
  visit("network", model.network);
  visit("blend", model.blend);
  visit("rule", model.rule);
}

/// The order in which one sample's stages are read, which needs no network. It is a view of the
/// caller's memory, and allocates nothing.
class Walk {
 public:
  struct Choice {
    /// -1 if no unread stage can be afforded.
    Index stage = -1;
    double gain = 0;
  };

  static Index size(const SensorModel& model);
  Walk(const SensorModel& model, std::span<double> memory);

  void start();
  /// The unread stage with the most information for its cost, among those that cost no more.
  Choice choose(double most_cost);
  /// `readings` has one for each of the stage's sensors.
  void read(Index stage, std::span<const double> readings);
  /// The same, from a sample with a reading for every sensor.
  void read_from(Index stage, std::span<const double> sample);

  Index n_stages_read() const { return Index(n_stages_read_); }
  /// NaN where a sensor is unread or dead.
  std::span<const double> readings() const { return readings_; }
  bool has_reading() const;
  const Belief& belief() const { return belief_; }
  /// The network's inputs, which hold until the next call.
  std::span<const double> inputs();
  /// The blend's probabilities, without the fixed design's; the priors if no sensor was alive.
  void answer(std::span<double> probabilities, std::span<double> network_workspace);

 private:
  void read_sensor(Index sensor, double reading);
  double standardised(Index sensor) const;

  const SensorModel& model_;
  double& n_stages_read_;
  std::span<double> is_read_;
  std::span<double> readings_;
  std::span<double> inputs_;
  Belief belief_;
};

class SensorCascade final : public CascadeDecoder {
 public:
  /// Refuses parts that do not fit together.
  SensorCascade(SensorModel model, std::shared_ptr<const Decoder> fixed);
  static std::shared_ptr<const Decoder> read(const Record& record);

  Index n_readings() const override { return std::ssize(model_.columns); }
  Index n_outputs() const override { return model_.gaussians.n_classes(); }
  void check(const Design& design) const override;
  Record write() const override;

  Index state_size() const override;
  Index max_step_readings() const override { return n_readings(); }
  void start(std::span<double> state) const override;
  std::optional<Step> choose(std::span<double> state, double cost_so_far) const override;
  void update(std::span<double> state, const Step& step,
              std::span<const double> readings) const override;
  bool has_answer(std::span<const double> state) const override;
  void read_step(std::span<const double> sample, const Step& step, Random* noise,
                 std::span<double> readings) const override;

  /// Where a run stood when `choose` was last called.
  Standing standing(std::span<const double> state) const;

 private:
  struct Run;
  Index stage_of(const Step& step) const;

  SensorModel model_;
  std::shared_ptr<const Decoder> fixed_;
  /// Each stage's columns, which steps point into.
  std::vector<std::vector<Index>> stage_columns_;
};

/// The log of a belief's probability, for a `Blend`. A dropped class keeps a finite one.
double log_belief(double probability);

}  // namespace fewsense::cascade
