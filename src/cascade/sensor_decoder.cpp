#include "cascade/sensor_decoder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/vector_math.hpp"
#include "pipeline/completion.hpp"
#include "sensors/tasks.hpp"

namespace fewsense::cascade {
namespace {

/// A free stage is worth its gain over this, so that free stages too are read best first.
constexpr double least_cost = 1e-100;

void check_sensor_model(const SensorModel& model, const Decoder& fixed) {
  model.gaussians.check();
  model.network.check();
  const Index n_sensors = model.gaussians.n_sensors();
  const Index n_classes = model.gaussians.n_classes();
  const auto fits = [](const std::vector<double>& values, Index size) {
    return std::ssize(values) == size && as_vector(values).allFinite();
  };
  require(std::ssize(model.columns) == n_sensors && fits(model.mean, n_sensors) &&
              fits(model.scale, n_sensors) && fits(model.noise, n_sensors) &&
              fits(model.blend.offsets, n_classes) && model.network.n_inputs() == n_sensors + 1 &&
              model.network.n_outputs() == n_classes && fixed.n_readings() == n_sensors &&
              fixed.n_outputs() == n_classes,
          "the cascade's parts do not fit together");
  const Blend& blend = model.blend;
  require(std::isfinite(blend.network_weight + blend.belief_weight) && 0 <= blend.fixed_share &&
              blend.fixed_share <= 1,
          "the cascade's blend is damaged");
  std::vector<Index> staged;
  for (const Stage& stage : model.stages) {
    require(!stage.sensors.empty() && stage.cost >= 0, "a stage of the cascade is damaged");
    staged.insert(staged.end(), stage.sensors.begin(), stage.sensors.end());
  }
  std::ranges::sort(staged);
  require(staged == index_range(n_sensors), "the cascade's stages do not hold each sensor once");
}

}  // namespace

double log_belief(double probability) { return std::log(std::max(probability, 1e-6)); }

double StopRule::urge(const Standing& standing) const {
  return standing.doubt * std::pow(standing.gain, gain_power);
}

Index Walk::size(const SensorModel& model) {
  return 2 + std::ssize(model.stages) + 2 * std::ssize(model.columns) +
         Belief::size(model.gaussians);
}

Walk::Walk(const SensorModel& model, std::span<double> memory)
    : model_(model),
      n_stages_read_(take(memory, 1)[0]),
      is_read_(take(memory, std::ssize(model.stages))),
      readings_(take(memory, std::ssize(model.columns))),
      inputs_(take(memory, std::ssize(model.columns) + 1)),
      belief_(model.gaussians, memory) {}

void Walk::start() {
  n_stages_read_ = 0;
  std::ranges::fill(is_read_, 0);
  std::ranges::fill(readings_, std::numeric_limits<double>::quiet_NaN());
  belief_.start();
}

Walk::Choice Walk::choose(double most_cost) {
  const auto promise = belief_.promise();
  Choice best;
  double best_worth = 0;
  for (Index index = 0; index < std::ssize(model_.stages); ++index) {
    const Stage& stage = model_.stages[index];
    if (is_read_[index] != 0 || stage.cost > most_cost) continue;
    // The floor makes cost decide among stages that promise nothing.
    double ratio = 1e-9;
    for (const Index sensor : stage.sensors) ratio += promise[sensor];
    const double cost = std::max(stage.cost, least_cost);
    // The gain is at most half the ratio, which spares most of the logarithms.
    if (best.stage >= 0 && !(ratio / 2 > best_worth * cost)) continue;
    const double gain = std::log1p(ratio) / 2;
    if (best.stage >= 0 && !(gain / cost > best_worth)) continue;
    best = {index, gain};
    best_worth = gain / cost;
  }
  return best;
}

double Walk::standardised(Index sensor) const {
  // Far beyond any reading that was trained on, and far from overflowing.
  constexpr double widest = 1e6;
  return std::clamp((readings_[sensor] - model_.mean[sensor]) * model_.scale[sensor], -widest,
                    widest);
}

void Walk::read_sensor(Index sensor, double reading) {
  readings_[sensor] = reading;
  if (!std::isnan(reading)) belief_.observe(sensor, standardised(sensor));
}

void Walk::read(Index stage, std::span<const double> readings) {
  const std::vector<Index>& sensors = model_.stages[stage].sensors;
  for (std::size_t i = 0; i < sensors.size(); ++i) read_sensor(sensors[i], readings[i]);
  is_read_[stage] = 1;
  n_stages_read_ += 1;
}

void Walk::read_from(Index stage, std::span<const double> sample) {
  const std::vector<Index>& sensors = model_.stages[stage].sensors;
  for (std::size_t i = 0; i < sensors.size(); ++i) inputs_[i] = sample[sensors[i]];
  read(stage, inputs_);
}

std::span<const double> Walk::inputs() {
  belief_.expect(inputs_.first(readings_.size()));
  double n_live = 0;
  for (Index sensor = 0; sensor < std::ssize(readings_); ++sensor) {
    if (std::isnan(readings_[sensor])) continue;
    inputs_[sensor] = standardised(sensor);
    n_live += 1;
  }
  inputs_.back() = std::sqrt(n_live / double(readings_.size()));
  return inputs_;
}

bool Walk::has_reading() const { return !all_missing(readings_); }

void Walk::answer(std::span<double> probabilities, std::span<double> network_workspace) {
  if (!has_reading()) {
    std::ranges::copy(belief_.probabilities(), probabilities.begin());
    return;
  }
  const Blend& blend = model_.blend;
  model_.network.apply(inputs(), probabilities, network_workspace);
  for (std::size_t label = 0; label < probabilities.size(); ++label) {
    probabilities[label] = blend.network_weight * probabilities[label] + blend.offsets[label] +
                           blend.belief_weight * log_belief(belief_.probabilities()[label]);
  }
  softmax(probabilities);
}

/// The parts of a run's state.
struct SensorCascade::Run {
  Run(const SensorModel& model, std::span<double> state)
      : probabilities(take(state, model.gaussians.n_classes())),
        doubt(take(state, 1)[0]),
        gain(take(state, 1)[0]),
        walk(model, take(state, Walk::size(model))),
        fixed_probabilities(take(state, model.gaussians.n_classes())),
        workspace(state) {}

  std::span<double> probabilities;
  double& doubt;
  double& gain;
  Walk walk;
  std::span<double> fixed_probabilities;
  std::span<double> workspace;
};

SensorCascade::SensorCascade(SensorModel model, std::shared_ptr<const Decoder> fixed)
    : model_(std::move(model)), fixed_(std::move(fixed)) {
  check_sensor_model(model_, *fixed_);
  for (const Stage& stage : model_.stages) {
    std::vector<Index>& columns = stage_columns_.emplace_back();
    for (const Index sensor : stage.sensors) columns.push_back(model_.columns[sensor]);
  }
}

std::shared_ptr<const Decoder> SensorCascade::read(const Record& record) {
  const std::vector<Task> tasks = sensor_tasks();
  const Task& fixed = *std::ranges::find(tasks, "sensor_classifier", &Task::name);
  return std::make_shared<SensorCascade>(record.as<SensorModel>(),
                                         fixed.read_decoder(record.at("fixed")));
}

Record SensorCascade::write() const {
  Record record = Record::of(model_);
  record.set("fixed", fixed_->write());
  return record;
}

void SensorCascade::check(const Design& design) const {
  require(design.question == Question::label &&
              design.measurements.kind == Measurements::Kind::sensors &&
              design.measurements.sensors == model_.columns,
          "the cascade does not read the design's sensors");
}

Index SensorCascade::state_size() const {
  return 2 * n_outputs() + 2 + Walk::size(model_) +
         std::max(model_.network.workspace_size(), fixed_->workspace_size());
}

void SensorCascade::start(std::span<double> state) const {
  Run run(model_, state);
  run.walk.start();
  std::ranges::copy(run.walk.belief().probabilities(), run.probabilities.begin());
}

std::optional<Step> SensorCascade::choose(std::span<double> state, double cost_so_far) const {
  Run run(model_, state);
  // The margin forgives the rounding of a sum of costs.
  const double cap =
      model_.max_cost.value_or(std::numeric_limits<double>::infinity()) * (1 + 1e-12);
  const auto [stage, gain] = run.walk.choose(cap - cost_so_far);
  if (stage < 0) return std::nullopt;
  const double cost = model_.stages[stage].cost;
  const double unread = 1 - double(run.walk.n_stages_read()) / double(model_.stages.size());
  run.doubt = (1 - std::ranges::max(run.probabilities)) * unread / std::max(cost, least_cost);
  run.gain = gain;
  // Dead sensors leave only the priors, which answer nothing while there is more to read.
  if (run.walk.has_reading() && model_.rule.stops(standing(state))) return std::nullopt;
  return Step{.sensors = stage_columns_[stage],
              .n_readings = std::ssize(stage_columns_[stage]),
              .cost = cost};
}

Standing SensorCascade::standing(std::span<const double> state) const {
  return {std::ranges::max(state.first(n_outputs())), state[n_outputs()], state[n_outputs() + 1]};
}

Index SensorCascade::stage_of(const Step& step) const {
  const auto is_step = [&](const auto& columns) { return columns.data() == step.sensors.data(); };
  return std::ranges::find_if(stage_columns_, is_step) - stage_columns_.begin();
}

void SensorCascade::update(std::span<double> state, const Step& step,
                           std::span<const double> readings) const {
  Run run(model_, state);
  run.walk.read(stage_of(step), readings);
  run.walk.answer(run.probabilities, run.workspace);
  if (run.walk.n_stages_read() < std::ssize(model_.stages) || !run.walk.has_reading()) return;
  fixed_->decode_one(run.walk.readings(), run.fixed_probabilities, {}, run.workspace);
  as_vector(run.probabilities) += model_.blend.fixed_share * (as_vector(run.fixed_probabilities) -
                                                              as_vector(run.probabilities));
}

bool SensorCascade::has_answer(std::span<const double> state) const {
  return standing(state).confidence >= model_.rule.least_confidence;
}

void SensorCascade::read_step(std::span<const double> sample, const Step& step, Random* noise,
                              std::span<double> readings) const {
  const std::vector<Index>& sensors = model_.stages[stage_of(step)].sensors;
  for (std::size_t i = 0; i < sensors.size(); ++i) {
    const double spread = noise == nullptr ? 0 : model_.noise[sensors[i]];
    readings[i] = sample[sensors[i]] + (spread > 0 ? spread * noise->normal() : 0);
  }
}

}  // namespace fewsense::cascade
