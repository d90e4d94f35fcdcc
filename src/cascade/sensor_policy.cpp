#include "cascade/sensor_policy.hpp"

#include <algorithm>
#include <cmath>

#include "cascade/sensor_settings.hpp"
#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense::cascade {

double Policy::standardised(Index sensor, double reading) const {
  // Far beyond any reading that was trained on, and far from overflowing.
  constexpr double widest = 1e6;
  if (normal_scores) reading = normal_scores->score(sensor, reading);
  return std::clamp((reading - standardiser.mean[sensor]) * standardiser.scale[sensor], -widest,
                    widest);
}

// The margin forgives the rounding of a sum of costs.
bool Policy::affords(double cost) const { return !max_cost || cost <= *max_cost * (1 + 1e-12); }

Index Policy::horizon() const {
  std::vector<double> costs;
  costs.reserve(bundles.size());
  for (const Bundle& bundle : bundles) costs.push_back(bundle.cost);
  std::ranges::sort(costs);
  double total = 0;
  return std::ranges::count_if(costs, [&](double cost) { return affords(total += cost); });
}

void Policy::check() const {
  gaussians.check();
  standardiser.check();
  if (normal_scores) normal_scores->check();
  if (latent_classes) latent_classes->check(n_sensors(), n_classes());
  require(standardiser.n_inputs() == n_sensors() &&
              (!normal_scores || normal_scores->n_inputs() == n_sensors()),
          "the cascade's transforms do not fit its sensors");
  require_between("latent_share", latent_share, 0, 1);
  std::vector<Index> bundled;
  for (const Bundle& bundle : bundles) {
    require(!bundle.sensors.empty() && bundle.cost >= 0, "a bundle of the cascade is damaged");
    bundled.insert(bundled.end(), bundle.sensors.begin(), bundle.sensors.end());
  }
  std::ranges::sort(bundled);
  require(bundled == index_range(n_sensors()),
          "the cascade's bundles do not hold each sensor once");
}

Index Episode::size(const Policy& policy) {
  const auto& latent = policy.latent_classes;
  return 5 + std::ssize(policy.bundles) + 4 * policy.n_sensors() + 2 * policy.n_classes() +
         GaussianPosterior::size(policy.gaussians) +
         (latent ? LatentPosterior::size(*latent, policy.n_classes()) : 0);
}

Episode::Episode(const Policy& policy, std::span<double> memory)
    : policy_(policy),
      n_steps_(take(memory, 1)[0]),
      n_live_(take(memory, 1)[0]),
      cost_(take(memory, 1)[0]),
      n_weighed_(take(memory, 1)[0]),
      ratios_(take(memory, policy.n_sensors())),
      is_read_(take(memory, std::ssize(policy.bundles))),
      readings_(take(memory, policy.n_sensors())),
      standardised_(take(memory, policy.n_sensors())),
      inputs_(take(memory, policy.n_sensors() + 1)),
      probabilities_(take(memory, policy.n_classes())),
      logs_(take(memory, policy.n_classes())),
      gaussians_(policy.gaussians, take(memory, GaussianPosterior::size(policy.gaussians))) {
  if (policy.latent_classes) latent_.emplace(*policy.latent_classes, policy.n_classes(), memory);
}

void Episode::start(std::span<const double> first_ratios) {
  n_steps_ = n_live_ = cost_ = n_weighed_ = 0;
  std::ranges::copy(first_ratios, ratios_.begin());
  std::ranges::fill(is_read_, 0);
  std::ranges::fill(readings_, NAN);
  std::ranges::fill(standardised_, NAN);
  gaussians_.start();
  if (latent_) latent_->start();
}

std::vector<double> Episode::first_ratios(const Policy& policy) {
  std::vector<double> memory(size(policy));
  Episode episode(policy, memory);
  episode.start({});
  episode.update_ratios();
  return {episode.ratios_.begin(), episode.ratios_.end()};
}

void Episode::observe(Index sensor, double reading) {
  readings_[sensor] = reading;
  if (std::isnan(reading)) return;
  standardised_[sensor] = policy_.standardised(sensor, reading);
  gaussians_.observe(sensor, standardised_[sensor]);
  if (latent_ && Index(n_live_) < settings.latent_depth) latent_->observe(sensor, reading);
  n_live_ += 1;
}

void Episode::add_log_probabilities(double gaussian_weight, double latent_weight,
                                    std::span<double> scores) const {
  const auto add = [&](double weight, std::span<const double> probabilities) {
    if (weight == 0) return;
    as_vector(logs_) = as_vector(probabilities).cwiseMax(settings.least_probability);
    log_in_place(logs_);
    as_vector(scores) += weight * as_vector(logs_);
  };
  add(gaussian_weight, gaussians_.probabilities());
  if (latent_) add(latent_weight, latent_->probabilities());
}

// The two models pool what they know of the class, and then the nats that each expects of a sensor.
void Episode::update_ratios() {
  n_weighed_ = n_live_;
  const double share = latent_ && Index(n_live_) < settings.latent_depth ? policy_.latent_share : 0;
  if (share == 0) return gaussians_.signal_to_noise(gaussians_.probabilities(), ratios_);
  std::ranges::fill(probabilities_, 0);
  add_log_probabilities(1 - share, share, probabilities_);
  softmax(probabilities_);
  auto ratios = as_vector(ratios_).array();
  ratios = 0;
  if (share < 1) {
    gaussians_.signal_to_noise(probabilities_, ratios_);
    ratios += 1;
    log_in_place(ratios_);
  }
  ratios =
      (1 - share) * ratios + 2 * share * as_vector(latent_->information(probabilities_)).array();
  exp_in_place(ratios_);
  ratios -= 1;
}

Episode::Choice Episode::choose() {
  Choice best;
  double best_worth = 0;
  for (Index index = 0; index < std::ssize(policy_.bundles); ++index) {
    const Bundle& bundle = policy_.bundles[index];
    if (is_read_[index] != 0 || !policy_.affords(cost_ + bundle.cost)) continue;
    if (n_weighed_ < std::min(n_live_, double(policy_.gaussians.depth))) update_ratios();
    // The floor makes cost decide among bundles that tell nothing.
    double ratio = 1e-9;
    for (const Index sensor : bundle.sensors) ratio += ratios_[sensor];
    const double cost = std::max(bundle.cost, least_cost);
    // The gain is at most half the ratio, which spares most of the logarithms.
    if (best.bundle >= 0 && !(ratio / 2 > best_worth * cost)) continue;
    const double gain = std::log1p(ratio) / 2;
    if (best.bundle >= 0 && !(gain / cost > best_worth)) continue;
    best = {index, gain};
    best_worth = gain / cost;
  }
  return best;
}

std::span<const double> Episode::network_inputs() {
  const auto filled = inputs_.first(readings_.size());
  gaussians_.expect(filled);
  for (std::size_t sensor = 0; sensor < filled.size(); ++sensor) {
    filled[sensor] = std::isnan(standardised_[sensor]) ? filled[sensor] : standardised_[sensor];
  }
  inputs_.back() = std::sqrt(n_live_ / double(filled.size()));
  return inputs_;
}

}  // namespace fewsense::cascade
