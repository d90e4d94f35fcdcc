#include "cascade/sensor_calibration.hpp"

#include <algorithm>
#include <cmath>

#include "cascade/sensor_settings.hpp"
#include "core/eigen.hpp"
#include "core/order.hpp"
#include "learning/calibration.hpp"
#include "pipeline/settings.hpp"

namespace fewsense::cascade {
namespace {

/// What each model says of every held-out row, at one checkpoint.
struct HeldOutScores {
  /// Empty where the folds lack that model. For classes, the log priors are taken off.
  Matrix network;
  Matrix gaussians;
  Matrix latent;
  std::vector<double> distance_ratios;
};

std::vector<int> held_out_labels(std::span<const Fold> folds) {
  std::vector<int> labels;
  for (const Fold& fold : folds) std::ranges::copy(fold.test.labels, std::back_inserter(labels));
  return labels;
}

/// By band.
std::vector<HeldOutScores> held_out_scores(std::span<const Fold> folds, Checkpoints checkpoints,
                                           const Context& context) {
  const Index n_rows = std::ssize(held_out_labels(folds));
  const SensorModel& any = folds[0].model;
  const Matrix by_class(n_rows, any.policy.n_classes());
  std::vector bands(
      checkpoints.n_bands,
      HeldOutScores{any.network.layers.empty() ? Matrix() : Matrix(n_rows, any.network.n_outputs()),
                    by_class, any.policy.latent_classes ? by_class : Matrix(),
                    std::vector<double>(n_rows)});
  Index first = 0;
  for (const Fold& fold : folds) {
    const SensorModel& model = fold.model;
    const auto log_priors = as_vector(model.policy.gaussians.log_priors);
    const auto look = [&](Index row, Index band, Episode& episode, std::span<double> workspace) {
      auto& [network, gaussians, latent, distance_ratios] = bands[band];
      const Index at = first + row;
      distance_ratios[at] = episode.gaussians().distance_ratio();
      // A class that this fold lacks says nothing, rather than much against its tiny prior.
      const auto floored = log_priors.cwiseMax(std::log(settings.least_probability));
      as_vector(gaussians.row(at)) = -floored;
      episode.add_log_probabilities(1, 0, gaussians.row(at));
      if (!latent.empty()) {
        as_vector(latent.row(at)) = -floored;
        episode.add_log_probabilities(0, 1, latent.row(at));
      }
      if (network.empty()) return;
      model.network.apply(as_row(episode.network_inputs()), as_row(network.row(at)), workspace);
      if (!model.targets) as_vector(network.row(at)) -= floored;
    };
    run_episodes(
        model.policy, fold.test.readings.rows(), checkpoints, model.network.workspace_size(),
        context, [&](Index row, Random&) { return fold.test.readings.row(row); }, look);
    first += fold.test.readings.rows();
  }
  return bands;
}

struct Blend {
  /// Of the network, the Gaussians and the latent classes.
  std::vector<double> weights;
  HeldOutLoss loss;
};

/// The mixture of the models' scores, in quarters, that makes the labels likeliest once calibrated.
Blend best_blend(const HeldOutScores& scores, std::span<const int> labels,
                 std::span<const double> log_priors, const Context& context) {
  constexpr int parts = 4;
  std::vector<Blend> blends;
  for (int network = 0; network <= (scores.network.empty() ? 0 : parts); ++network) {
    for (int latent = 0; latent <= (scores.latent.empty() ? 0 : parts - network); ++latent) {
      blends.push_back({{double(network), double(parts - network - latent), double(latent)}});
    }
  }
  parallel_for(context, std::ssize(blends), [&](Index i) {
    auto weights = as_vector(blends[i].weights);
    weights /= parts;
    Matrix mixed = scores.gaussians;
    as_eigen(mixed) *= weights[1];
    if (weights[0] > 0) as_eigen(mixed) += weights[0] * as_eigen(scores.network);
    if (weights[2] > 0) as_eigen(mixed) += weights[2] * as_eigen(scores.latent);
    const double factor = calibration_factor(mixed, labels, log_priors);
    weights *= factor;
    blends[i].loss.rows = cross_entropies(mixed, labels, factor, log_priors);
  });
  return std::ranges::min(blends, {}, [](const Blend& blend) { return blend.loss.mean(); });
}

/// Each row's cross-entropy under the folds' policies: at the cap, or else while the order of the
/// sensors still matters.
HeldOutLoss policy_loss(std::span<const Fold> folds, const Context& context) {
  const Policy& policy = folds[0].model.policy;
  const std::vector<int> labels = held_out_labels(folds);
  const Index n_steps =
      std::min({policy.horizon(), settings.compared_steps, (std::ssize(policy.bundles) + 1) / 2});
  return best_blend(held_out_scores(folds, {.horizon = n_steps}, context)[0], labels,
                    class_log_priors(labels, policy.n_classes()), context)
      .loss;
}

Calibration class_calibration(const HeldOutScores& scores, std::span<const int> labels,
                              bool balanced, const Context& context) {
  std::vector<double> offsets = class_log_priors(labels, scores.gaussians.cols());
  std::vector<double> weights = best_blend(scores, labels, offsets, context).weights;
  as_vector(offsets) = as_vector(offsets).cwiseMax(std::log(settings.least_probability));
  const auto is_rare = as_vector(offsets).array() <= std::log(settings.least_probability);
  // Each model's scores hold the priors once. A class that no held-out row has is left to them.
  as_vector(offsets) = is_rare.select(
      0.0, ((balanced ? 0 : 1) - as_vector(weights).sum()) * as_vector(offsets).array());
  return {.weights = std::move(weights), .offsets = std::move(offsets)};
}

/// Makes the mean of the squared errors over their variances 1.
Calibration target_calibration(const Matrix& outputs, std::span<const Fold> folds) {
  const Index n_targets = outputs.cols() / 2;
  std::vector<double> offsets(n_targets, 1e-9);
  Index at = 0;
  for (const Fold& fold : folds) {
    const Matrix truth = outputs_of(*fold.model.targets, fold.test.targets);
    for (Index row = 0; row < truth.rows(); ++row, ++at) {
      for (Index i = 0; i < n_targets; ++i) {
        offsets[i] += std::pow(outputs(at, i) - truth(row, i), 2) /
                      variance_of(outputs(at, n_targets + i)) / double(outputs.rows());
      }
    }
  }
  as_vector(offsets) = as_vector(offsets).array().min(1e12).log();
  return {.offsets = std::move(offsets)};
}

/// The share that does best on held-out rows. It is at least half: early answers are judged against
/// the last, and would vouch for themselves.
double best_fixed_share(std::span<const Fold> folds, const Context& context) {
  static constexpr std::array shares{1.0, 0.75, 0.5};
  std::vector<double> merits(shares.size());
  for (const Fold& fold : folds) {
    const Policy& policy = fold.model.policy;
    if (policy.horizon() < std::ssize(policy.bundles)) return shares[0];
    SensorModel alone = fold.model;
    alone.fixed_share = 0;
    const SensorCascade cascade(std::move(alone), fold.fixed.decoder);
    const Samples& test = fold.test;
    Matrix own = Matrix::unset(test.readings.rows(), cascade.n_outputs());
    parallel_blocks(context, own.rows(), 64, [&](Index begin, Index end) {
      std::vector<double> workspace(cascade.workspace_size());
      for (Index row = begin; row < end; ++row) {
        cascade.decode_one(test.readings.row(row), own.row(row), {}, workspace);
      }
    });
    for (std::size_t i = 0; i < shares.size(); ++i) {
      Matrix mixed = own;
      as_eigen(mixed) += shares[i] * (as_eigen(test.fixed_answers) - as_eigen(own));
      for (Index row = 0; row < own.rows(); ++row) {
        merits[i] += fold.model.targets
                         ? -squared_error(fold.model, mixed.row(row), test.targets.row(row))
                         : std::log(mixed(row, test.labels[row]) + settings.least_probability);
      }
    }
  }
  return shares[argmax(merits)];
}

}  // namespace

double squared_error(const SensorModel& model, std::span<const double> values,
                     std::span<const double> truth) {
  const auto errors = (as_vector(values) - as_vector(truth)).array();
  const auto scales = as_vector(model.targets->scale).array();
  return (scales < constant_scale).select(errors * scales, 0.0).square().mean();
}

PolicyChoice choose_policy(std::span<Fold> folds, Index n_classes, const Validation& validation,
                           const Context& context) {
  struct Candidate : PolicyChoice {
    HeldOutLoss loss;
  };
  const auto adopt = [&](PolicyChoice choice) {
    parallel_for(context, std::ssize(folds), [&](Index i) {
      fit_policy(folds[i].train, n_classes, choice, folds[i].model.policy, context);
    });
  };
  const auto tried = [&](PolicyChoice choice) {
    adopt(choice);
    return Candidate{choice, policy_loss(folds, context)};
  };
  // A regressor's strata are small, and often differ only in their means.
  Candidate best = tried({.share_covariance = !folds[0].train.targets.empty()});
  const auto challenge = [&](const Candidate& rival) {
    if (validation.clearly_beats(rival.loss, best.loss)) best = rival;
  };
  if (best.share_covariance) challenge(tried({}));
  challenge(tried({best.share_covariance, true}));
  if (LatentClasses::is_worth_fitting(folds[0].train.readings, n_classes)) {
    const auto with_latent = [&](double share) {
      return tried({best.share_covariance, best.on_normal_scores, share});
    };
    challenge(validation.winner(std::vector{with_latent(0.5), with_latent(1)}));
  }
  const PolicyChoice& choice = best;
  adopt(choice);
  return choice;
}

void calibrate(std::span<Fold> folds, bool balanced, const Context& context) {
  const std::vector<int> labels = held_out_labels(folds);
  const Policy& policy = folds[0].model.policy;
  const Index n_bands = std::ssize(labels) >= settings.least_rows_for_bands ? settings.n_bands : 1;
  const auto checkpoints = Checkpoints::along(policy, std::min(n_bands, policy.horizon()));
  std::vector<Calibration> calibrations;
  std::vector<double> ratios(labels.size());
  for (const HeldOutScores& band : held_out_scores(folds, checkpoints, context)) {
    Calibration calibration = folds[0].model.targets
                                  ? target_calibration(band.network, folds)
                                  : class_calibration(band, labels, balanced, context);
    calibration.first_step = checkpoints.step_at(double(calibrations.size()));
    calibrations.push_back(std::move(calibration));
    as_vector(ratios) = as_vector(ratios).cwiseMax(as_vector(band.distance_ratios));
  }
  std::ranges::sort(ratios);
  const double usual = ratios[Index(guard_settings.familiar_quantile * double(ratios.size()))];
  for (Fold& fold : folds) {
    fold.model.calibrations = calibrations;
    fold.model.familiar_ratio = guard_settings.familiar_factor * std::max(1.0, usual);
  }
  const double fixed_share = best_fixed_share(folds, context);
  for (Fold& fold : folds) fold.model.fixed_share = fixed_share;
}

}  // namespace fewsense::cascade
