#include "cascade/sensor_decoder.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/vector_math.hpp"
#include "pipeline/format_1.hpp"

namespace fewsense::cascade {
namespace {

void check_sensor_model(const SensorModel& model, const Decoder& fixed) {
  model.policy.check();
  model.network.check();
  if (model.targets) model.targets->check();
  const Index n_sensors = model.policy.n_sensors();
  const auto fits = [](const std::vector<double>& values, Index size) {
    return std::ssize(values) == size && as_vector(values).allFinite();
  };
  require(std::ssize(model.columns) == n_sensors && fits(model.noise, n_sensors) &&
              model.network.n_inputs() == n_sensors + 1 &&
              model.network.n_outputs() == (model.targets ? 2 : 1) * model.n_outputs() &&
              fixed.n_readings() == n_sensors && fixed.n_outputs() == model.n_outputs() &&
              fixed.gives_deviations() == model.targets.has_value(),
          "the cascade's parts do not fit together");
  const auto is_whole = [&](const Calibration& calibration) {
    return fits(calibration.weights, model.targets ? 0 : 3) &&
           fits(calibration.offsets, model.n_outputs());
  };
  require(!model.calibrations.empty() && std::ranges::all_of(model.calibrations, is_whole) &&
              model.familiar_ratio > 0,
          "the cascade's calibration is damaged");
  require_between("fixed_share", model.fixed_share, 0, 1);
}

const Calibration& calibration_after(const SensorModel& model, Index n_steps) {
  const Calibration* found = model.calibrations.data();
  for (const Calibration& later : model.calibrations) {
    if (later.first_step <= n_steps) found = &later;
  }
  return *found;
}

}  // namespace

double StoppingRule::value_of_reading(const Status& status) const {
  return gain_power == 0 ? status.risk : status.risk * std::pow(status.gain, gain_power);
}

/// The parts of a run's state.
struct SensorCascade::Run {
  Run(const SensorModel& model, std::span<double> state)
      : values(take(state, model.n_outputs())),
        deviations(take(state, model.targets ? model.n_outputs() : 0)),
        risk(take(state, 1)[0]),
        gain(take(state, 1)[0]),
        episode(model.policy, take(state, Episode::size(model.policy))),
        outputs(take(state, model.network.n_outputs())),
        workspace(state) {}

  std::span<double> values;
  std::span<double> deviations;
  double& risk;
  double& gain;
  Episode episode;
  /// Room for the network's, or for the fixed design's values and deviations.
  std::span<double> outputs;
  std::span<double> workspace;
};

SensorCascade::SensorCascade(SensorModel model, const std::shared_ptr<const Decoder>& fixed)
    : model_(std::move(model)), fixed_(std::dynamic_pointer_cast<const Pipeline>(fixed)) {
  require(fixed_ != nullptr, "a cascade of sensors needs a learned decoder");
  check_sensor_model(model_, *fixed_);
  for (const Bundle& bundle : model_.policy.bundles) {
    bundle_starts_.push_back(std::ssize(bundled_columns_));
    for (const Index sensor : bundle.sensors) bundled_columns_.push_back(model_.columns[sensor]);
  }
  first_ratios_ = Episode::first_ratios(model_.policy);
  state_size_ = 2 * model_.network.n_outputs() + 2 + Episode::size(model_.policy) +
                std::max(model_.network.workspace_size(), fixed_->workspace_size());
}

std::shared_ptr<const Decoder> SensorCascade::read(const Record& record) {
  return std::make_shared<SensorCascade>(record.as<SensorModel>(),
                                         Pipeline::read(record.at("fixed")));
}

Record SensorCascade::write() const {
  Record record = Record::of(model_);
  record.set("fixed", fixed_->write());
  return record;
}

Record SensorCascade::migrated(const Record& old) {
  using Numbers = std::vector<double>;
  const Record blend = old.at("blend");
  const Record rule = old.at("rule");
  SensorModel model;
  model.columns = old.get<std::vector<Index>>("columns");
  model.noise = old.get<Numbers>("noise");
  model.policy.bundles = old.get<std::vector<Bundle>>("stages");
  model.policy.max_cost = old.get<std::optional<double>>("max_cost");
  model.policy.standardiser = old.as<Standardiser>();
  model.policy.gaussians = old.get<ClassGaussians>("gaussians");
  model.network = old.get<Network>("network");
  auto& calibration = model.calibrations.emplace_back();
  calibration.weights = {blend.get<double>("network_weight"), blend.get<double>("belief_weight"),
                         0};
  calibration.offsets = blend.get<Numbers>("offsets");
  model.fixed_share = blend.get<double>("fixed_share");
  model.stopping = {rule.get<double>("least_confidence"), rule.get<double>("least_urge"),
                    rule.get<double>("gain_power")};
  Record record = Record::of(model);
  record.set("fixed", format_1::sensor_decoder(old.at("fixed")));
  return record;
}

void SensorCascade::check(const Design& design) const {
  require(design.question == (model_.targets ? Question::targets : Question::label) &&
              design.measurements.kind == Measurements::Kind::sensors &&
              design.measurements.sensors == model_.columns,
          "the cascade does not read the design's sensors");
}

bool SensorCascade::is_impossible(Index sensor, double reading) const {
  return fixed_->stages().limits && fixed_->stages().limits->is_impossible(sensor, reading);
}

bool SensorCascade::believes(const Step& step, Index place, double reading) const {
  return !is_impossible(model_.policy.bundles[bundle_of(step)].sensors[place], reading);
}

bool SensorCascade::screen(std::span<double> readings, std::span<double> workspace) const {
  // The log of a run is mostly unread, and comparing its readings would take far longer than it.
  if (2 * as_vector(readings).array().isNaN().count() <= n_readings()) {
    return fixed_->screen(readings, workspace);
  }
  for (Index sensor = 0; sensor < n_readings(); ++sensor) {
    if (is_impossible(sensor, readings[sensor])) readings[sensor] = NAN;
  }
  return !all_missing(readings);
}

void SensorCascade::start(std::span<double> state) const {
  Run run(model_, state);
  run.episode.start(first_ratios_);
  answer_unread(run);
}

std::optional<Step> SensorCascade::choose(std::span<double> state, double /*cost_so_far*/) const {
  Run run(model_, state);
  const auto [index, gain] = run.episode.choose();
  if (index < 0) return std::nullopt;
  const std::vector<Bundle>& bundles = model_.policy.bundles;
  const double unread = 1 - double(run.episode.n_steps()) / double(bundles.size());
  const double loss =
      model_.targets
          ? as_vector(run.deviations).cwiseProduct(as_vector(model_.targets->scale)).squaredNorm()
          : 1 - std::ranges::max(run.values);
  run.risk = loss * unread / std::max(bundles[index].cost, least_cost);
  run.gain = gain;
  // Dead sensors leave only the priors, which answer nothing while there is more to read.
  if (run.episode.has_reading() && model_.stopping.stops(status(state))) return std::nullopt;
  const Index size = std::ssize(bundles[index].sensors);
  return Step{.sensors = std::span(bundled_columns_).subspan(bundle_starts_[index], size),
              .n_readings = size,
              .cost = bundles[index].cost};
}

Status SensorCascade::status(std::span<const double> state) const {
  const Index size = model_.network.n_outputs();
  const double greatest = std::ranges::max(state.subspan(size - n_outputs(), n_outputs()));
  return {model_.targets ? -greatest : greatest, state[size], state[size + 1]};
}

Index SensorCascade::bundle_of(const Step& step) const {
  return std::ranges::lower_bound(bundle_starts_, step.sensors.data() - bundled_columns_.data()) -
         bundle_starts_.begin();
}

void SensorCascade::update(std::span<double> state, const Step& step,
                           std::span<const double> readings) const {
  Run run(model_, state);
  run.episode.read(bundle_of(step), [&](Index place, Index sensor) {
    return is_impossible(sensor, readings[place]) ? double(NAN) : readings[place];
  });
  if (!run.episode.has_reading()) return;
  answer(run);
  if (run.episode.n_steps() == std::ssize(model_.policy.bundles)) mix_in_fixed(run);
}

void SensorCascade::answer_unread(Run& run) const {
  if (!model_.targets) {
    std::ranges::copy(run.episode.gaussians().probabilities(), run.values.begin());
    return;
  }
  as_vector(run.values) = as_vector(model_.targets->mean);
  as_vector(run.deviations) = as_vector(model_.targets->scale).cwiseInverse();
}

void SensorCascade::answer(Run& run) const {
  model_.network.apply(as_row(run.episode.network_inputs()), as_row(run.outputs), run.workspace);
  const Calibration& calibration = calibration_after(model_, run.episode.n_steps());
  const double strangeness = run.episode.gaussians().distance_ratio() / model_.familiar_ratio;
  if (model_.targets) {
    for (Index i = 0; i < n_outputs(); ++i) {
      const double unit = 1 / model_.targets->scale[i];
      const double variance = variance_of(run.outputs[n_outputs() + i]) *
                              std::exp(calibration.offsets[i]) * std::max(1.0, strangeness);
      run.values[i] = model_.targets->mean[i] + unit * run.outputs[i];
      run.deviations[i] = unit * std::sqrt(variance);
    }
    return;
  }
  as_vector(run.values) =
      calibration.weights[0] * as_vector(run.outputs) + as_vector(calibration.offsets);
  run.episode.add_log_probabilities(calibration.weights[1], calibration.weights[2], run.values);
  softmax(run.values);
  fixed_->stages().probabilities->hedge(run.values, strangeness);
}

void SensorCascade::mix_in_fixed(Run& run) const {
  const auto values = run.outputs.first(n_outputs());
  const auto deviations = run.outputs.subspan(n_outputs());
  fixed_->decode_one(run.episode.readings(), values, deviations, run.workspace);
  as_vector(run.values) += model_.fixed_share * (as_vector(values) - as_vector(run.values));
  as_vector(run.deviations) +=
      model_.fixed_share * (as_vector(deviations) - as_vector(run.deviations));
}

bool SensorCascade::has_answer(std::span<const double> state) const {
  return model_.targets || model_.stopping.is_confident(status(state));
}

void SensorCascade::read_step(std::span<const double> sample, const Step& step, Random* noise,
                              std::span<double> readings) const {
  const std::vector<Index>& sensors = model_.policy.bundles[bundle_of(step)].sensors;
  for (std::size_t i = 0; i < sensors.size(); ++i) {
    const double spread = noise == nullptr ? 0 : model_.noise[sensors[i]];
    readings[i] = sample[sensors[i]] + (spread > 0 ? spread * noise->normal() : 0);
  }
}

}  // namespace fewsense::cascade
