// Which sensors a cascade reads next, given what it has read.
#pragma once

#include <optional>
#include <vector>

#include "cascade/sensor_gaussians.hpp"
#include "cascade/sensor_latent.hpp"
#include "pipeline/maps.hpp"

namespace fewsense::cascade {

/// A free bundle is worth its gain over this, so that free ones too are read best first.
constexpr double least_cost = 1e-100;

/// Sensors that are read together, in one step.
struct Bundle {
  /// Places in the design's list of sensors.
  std::vector<Index> sensors;
  double cost = 0;
};

void visit_fields(Bundle& bundle, auto&& visit) {
  visit("sensors", bundle.sensors);
  visit("cost", bundle.cost);
}

struct Policy {
  std::vector<Bundle> bundles;
  std::optional<double> max_cost;
  /// The Gaussians and the network see the readings through these two, in turn.
  std::optional<NormalScores> normal_scores;
  Standardiser standardiser;
  ClassGaussians gaussians;
  std::optional<LatentClasses> latent_classes;
  /// Their weight, against the Gaussians', in the choice of a bundle.
  double latent_share = 0;

  Index n_sensors() const { return gaussians.n_sensors(); }
  Index n_classes() const { return gaussians.n_classes(); }
  double standardised(Index sensor, double reading) const;
  /// Whether a sample may cost so much.
  bool affords(double cost) const;
  /// The most steps that a run can take.
  Index horizon() const;
  /// Refuses a policy, as read from a file, whose parts do not fit together.
  void check() const;
};

void visit_fields(Policy& policy, auto&& visit) {
  visit("bundles", policy.bundles);
  visit("max_cost", policy.max_cost);
  visit("normal_scores", policy.normal_scores);
  visit("standardiser", policy.standardiser);
  visit("gaussians", policy.gaussians);
  visit("latent_classes", policy.latent_classes);
  visit("latent_share", policy.latent_share);
}

/// One sample being read under a policy. It is a view of the caller's memory, and allocates
/// nothing.
class Episode {
 public:
  struct Choice {
    /// -1 if no unread bundle can be afforded.
    Index bundle = -1;
    /// In nats.
    double gain = 0;
  };

  static Index size(const Policy& policy);
  Episode(const Policy& policy, std::span<double> memory);

  /// What `start` takes. Every sample's first choice is the same, and the dearest to work out.
  static std::vector<double> first_ratios(const Policy& policy);
  void start(std::span<const double> first_ratios);
  /// The unread bundle with the most information for its cost, among those within the cap.
  Choice choose();
  /// Takes a reading for each of the bundle's sensors, as reading_of(place in it, sensor).
  void read(Index bundle, auto reading_of) {
    const std::vector<Index>& sensors = policy_.bundles[bundle].sensors;
    for (Index i = 0; i < std::ssize(sensors); ++i) observe(sensors[i], reading_of(i, sensors[i]));
    is_read_[bundle] = 1;
    n_steps_ += 1;
    cost_ += policy_.bundles[bundle].cost;
  }

  Index n_steps() const { return Index(n_steps_); }
  bool has_reading() const { return n_live_ > 0; }
  /// NaN where a sensor is unread or dead.
  std::span<const double> readings() const { return readings_; }
  const GaussianPosterior& gaussians() const { return gaussians_; }
  /// The standardised readings, with the unread ones at their expected values, and then the root of
  /// the share that was read. They hold until the next call.
  std::span<const double> network_inputs();
  /// Adds the log of each class's probability under the Gaussians, and under any latent classes,
  /// times these weights.
  void add_log_probabilities(double gaussian_weight, double latent_weight,
                             std::span<double> scores) const;

 private:
  void observe(Index sensor, double reading);
  void update_ratios();

  const Policy& policy_;
  double& n_steps_;
  double& n_live_;
  double& cost_;
  /// The number of live readings that `ratios_` take in.
  double& n_weighed_;
  /// Each sensor's signal to noise: its reading tells ½ log(1 + ratio) nats.
  std::span<double> ratios_;
  std::span<double> is_read_;
  std::span<double> readings_;
  std::span<double> standardised_;
  std::span<double> inputs_;
  std::span<double> probabilities_;
  std::span<double> logs_;
  GaussianPosterior gaussians_;
  std::optional<LatentPosterior> latent_;
};

}  // namespace fewsense::cascade
