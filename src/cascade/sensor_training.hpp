// Fits the parts of a cascade that learn from its training rows: the policy and the network.
#pragma once

#include "cascade/sensor_decoder.hpp"
#include "core/parallel.hpp"

namespace fewsense::cascade {

/// The scale of a target that never varied, which is then answered exactly.
constexpr double constant_scale = 1e100;

/// Some rows, as a fixed design reads them.
struct Samples {
  /// With the sensors' known noise added.
  Matrix readings;
  /// Each row's class. A regressor's are strata of its targets.
  std::vector<int> labels;
  Matrix targets;
  /// The fixed design's probabilities or values.
  Matrix fixed_answers;
};

/// Cuts rows into classes of about equal size and like targets.
std::vector<int> strata_of(const Matrix& targets);

/// Groups a fixed design's devices into the steps of a cascade.
std::vector<Bundle> bundles_for(const Design& fixed, const CascadeOptions& options);

/// What held-out rows decide of a policy.
struct PolicyChoice {
  bool share_covariance = false;
  bool on_normal_scores = false;
  double latent_share = 0;
};

/// Fits the models of a policy that has its bundles and its cap. Latent classes that it has stay.
void fit_policy(const Samples& train, Index n_classes, PolicyChoice choice, Policy& policy,
                const Context& context);

/// Teaches the model's network to answer from what its policy reads.
void train_network(const Samples& train, bool balanced, SensorModel& model, const Context& context);

/// Points at which episodes are looked at: one at random in each of some bands of steps.
struct Checkpoints {
  Index n_bands = 1;
  Index horizon = 1;
  /// Above 1 the early bands are the shortest, and at 0 every checkpoint is at the horizon.
  double power = 0;

  /// Bands that cover the steps at which the policy's runs may end.
  static Checkpoints along(const Policy& policy, Index n_bands);
  /// The step at a position from 0 to `n_bands`.
  Index step_at(double position) const;
};

/// Runs `n_episodes`, each on the sample that sample_of(episode number, random) gives, and calls
/// look(episode number, band, episode, workspace) at each checkpoint.
void run_episodes(const Policy& policy, Index n_episodes, Checkpoints checkpoints,
                  Index workspace_size, const Context& context, auto sample_of, auto look) {
  const std::vector<double> first_ratios = Episode::first_ratios(policy);
  parallel_blocks(context, n_episodes, 64, [&](Index begin, Index end) {
    std::vector<double> memory(Episode::size(policy));
    std::vector<double> workspace(workspace_size);
    Episode episode(policy, memory);
    for (Index index = begin; index < end; ++index) {
      Random random(Stream(context.seed, "episodes").at(index));
      const auto sample = sample_of(index, random);
      episode.start(first_ratios);
      for (Index band = 0; band < checkpoints.n_bands; ++band) {
        const Index stop = checkpoints.step_at(double(band) + random.uniform());
        while (episode.n_steps() < stop) {
          const Index bundle = episode.choose().bundle;
          if (bundle < 0) break;
          episode.read(bundle, [&](Index, Index sensor) { return sample[sensor]; });
        }
        look(index, band, episode, std::span(workspace));
      }
    }
  });
}

}  // namespace fewsense::cascade
