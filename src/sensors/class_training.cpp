#include "sensors/class_training.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "learning/calibration.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {
namespace {

using ModelKind = ClassModel::Kind;

/// The logs of the classes' shares of the rows, to a power, or `absent` for a class without rows.
/// By default that is never the answer.
std::vector<double> log_priors(const Problem& problem, double power, double absent = -1e9) {
  const std::vector<Index> sizes = class_sizes(problem.examples);
  std::vector<double> logs = class_log_priors(problem.examples.labels, std::ssize(sizes));
  for (std::size_t c = 0; c < logs.size(); ++c) logs[c] = sizes[c] > 0 ? power * logs[c] : absent;
  return logs;
}

/// Calibrates held-out scores, and takes their losses as if each class were as common as it counts.
class ScoreJudge {
 public:
  /// With known noise, a fold's rows are there several times over.
  explicit ScoreJudge(const Problem& problem)
      : problem_(problem),
        shares_(log_priors(problem, 1)),
        counted_(log_priors(problem, problem.class_power)) {
    for (Index first = 0; const Split& fold : problem.validation.tuning_folds()) {
      const Index n = std::ssize(fold.test);
      for (Index i = 0; i < n * problem.noise_copies; ++i) {
        places_.push_back(first + i % n);
        labels_.push_back(problem.examples.labels[fold.test[i % n]]);
      }
      first += n;
    }
  }

  ClassTrial of_model(const ClassModel& model, std::span<const Matrix> scores_by_fold) const {
    ClassTrial trial{{{model}}, 0, Matrix::unset(std::ssize(labels_), std::ssize(shares_))};
    for (auto next = trial.scores.begin(); const Matrix& part : scores_by_fold)
      next = std::ranges::copy(part, next).out;
    if (model.includes_priors()) {
      trial.members[0].factor = calibration_factor(trial.scores, labels_);
      trial.prior_weight = 1;
      as_eigen(trial.scores) *= trial.members[0].factor;
      as_eigen(trial.scores).rowwise() -= as_vector(log_priors(problem_, 1, 0)).transpose();
    }
    return judged(std::move(trial));
  }

  /// A mean of their calibrated scores, in which each counts as often as it has votes.
  ClassTrial of_blend(std::span<const ClassTrial> parts, std::span<const int> votes) const {
    ClassTrial blend{.scores = Matrix(std::ssize(labels_), std::ssize(shares_))};
    for (std::size_t p = 0; p < parts.size(); ++p) {
      if (votes[p] == 0) continue;
      const double weight = parts[p].calibration * votes[p] / as_vector(votes).sum();
      for (const auto& [model, factor] : parts[p].members)
        blend.members.push_back({model, weight * factor});
      blend.prior_weight += weight * parts[p].prior_weight;
      as_eigen(blend.scores) += weight * as_eigen(parts[p].scores);
    }
    return judged(std::move(blend));
  }

 private:
  ClassTrial judged(ClassTrial trial) const {
    trial.calibration = calibration_factor(trial.scores, labels_, shares_);
    trial.loss.rows.resize(problem_.validation.tested_rows().size());
    const double total = as_vector(counted_).array().exp().sum() * double(problem_.noise_copies);
    const std::vector<double> losses =
        cross_entropies(trial.scores, labels_, trial.calibration, counted_);
    for (std::size_t i = 0; i < losses.size(); ++i) {
      const double weight = std::exp(counted_[labels_[i]] - shares_[labels_[i]]) / total;
      trial.loss.rows[places_[i]] += weight * losses[i];
      trial.shortfall += weight * std::pow(std::expm1(-losses[i]), 2) / double(losses.size());
      trial.n_mistakes += Index(losses[i] > std::numbers::ln2);
    }
    return trial;
  }

  const Problem& problem_;
  std::vector<double> shares_;
  std::vector<double> counted_;
  /// By score: its label, and its row's place among the tested ones.
  std::vector<int> labels_;
  std::vector<Index> places_;
};

ModelKind kind_of(const ClassTrial& trial) { return trial.members[0].model.kind; }

/// Gives one vote after another to the trial that helps most (Caruana et al. 2004), and returns the
/// best blend on the way. Each further member must earn its size and its time.
ClassTrial best_blend(const Problem& problem, std::span<const ClassTrial> trials, int n_votes) {
  const ScoreJudge judge(problem);
  const auto cost = [](const ClassTrial& blend) {
    return blend.shortfall * (1 + settings.member_cost * double(blend.members.size()));
  };
  std::vector<ClassTrial> rivals(trials.begin(), trials.end());
  std::vector<int> votes(trials.size());
  ClassTrial best = rivals[0];
  for (int vote = 1;; ++vote) {
    const auto winner = std::ranges::min_element(rivals, {}, cost);
    if (cost(*winner) < cost(best)) best = *winner;
    if (vote == n_votes || trials.size() == 1) return best;
    ++votes[winner - rivals.begin()];
    parallel_for(problem.context, std::ssize(rivals), [&](Index t) {
      std::vector<int> more = votes;
      ++more[t];
      rivals[t] = judge.of_blend(trials, more);
    });
  }
}

ClassTrial least_shortfall(const std::vector<ClassTrial>& trials) {
  return std::ranges::min(trials, {}, &ClassTrial::shortfall);
}

std::vector<ClassModel> discriminants(Transform transform) {
  std::vector<ClassModel> models;
  models.reserve(settings.shrinkages.size());
  for (const double shrinkage : settings.shrinkages)
    models.push_back({ModelKind::discriminant, shrinkage, transform});
  return models;
}

bool any_skewed(std::span<const Readings> readings) {
  return std::ranges::any_of(readings, &Readings::is_skewed);
}

/// Sums of readings cannot be, as they are made after the transforms.
bool can_be_ranked(const Problem& problem, std::span<const Readings> readings) {
  return !readings[0].columns.empty() && problem.room.holds_ranks(readings[0].values.cols());
}

bool has_few_classes(const Problem& problem) {
  return std::ssize(class_names(problem.examples)) <= settings.most_nonlinear_classes;
}

ClassPilot try_pilots(const Problem& problem, std::span<const Readings> readings,
                      Transform transform, bool or_nonlinear) {
  std::vector<ClassModel> models;
  if (or_nonlinear && has_few_classes(problem)) {
    models = {{ModelKind::kernel_machine, 0, transform, settings.pilot_kernel},
              {ModelKind::forest, 0, transform, {}, settings.pilot_trees}};
  }
  for (ClassModel& model : models) model.is_pilot = true;
  const auto n_nonlinear = std::ssize(models);
  std::ranges::copy(discriminants(transform), std::back_inserter(models));
  std::vector<ClassTrial> trials = try_class_models(problem, readings, models);
  const ClassTrial linear =
      problem.validation.winner(std::vector(trials.begin() + n_nonlinear, trials.end()));
  trials.resize(n_nonlinear);
  trials.push_back(linear);
  const ClassTrial blend = best_blend(problem, trials, settings.pilot_votes);
  const bool is_curved = problem.validation.clearly_beats(blend.loss, linear.loss) &&
                         blend.loss.mean() < (1 - settings.least_pilot_gain) * linear.loss.mean();
  return {{}, transform, is_curved, blend.loss};
}

ClassTrial best_linear_model(const Problem& problem, std::span<const Readings> readings) {
  std::vector transforms{Transform::none};
  if (any_skewed(readings)) transforms.push_back(Transform::normal_scores);
  std::vector<ClassModel> models;
  for (const Transform transform : transforms)
    std::ranges::copy(discriminants(transform), std::back_inserter(models));
  for (const Transform transform : transforms)
    models.push_back({ModelKind::logistic, 0, transform});
  return problem.validation.winner<ClassTrial>(try_class_models(problem, readings, models),
                                               kind_of);
}

/// Small machines choose the metric, and then the width and the ridge.
ClassTrial best_small_kernel(const Problem& problem, std::span<const Readings> readings,
                             Transform transform) {
  ClassModel model{ModelKind::kernel_machine, 0, transform, settings.small_kernel};
  std::vector<ClassModel> models;
  for (const double whitening : settings.kernel_whitenings) {
    model.kernel.whitening = whitening;
    models.push_back(model);
  }
  const ClassTrial first = least_shortfall(try_class_models(problem, readings, models));
  model = first.members[0].model;
  models.clear();
  for (const auto& [sharpness, ridge] : settings.kernel_widths) {
    model.kernel.sharpness = sharpness;
    model.kernel.ridge = ridge;
    models.push_back(model);
  }
  std::vector<ClassTrial> trials = try_class_models(problem, readings, models);
  trials.push_back(first);
  return least_shortfall(trials);
}

/// The pilots are too small to be sure of this, so a larger kernel machine has the last word.
Transform best_nonlinear_transform(const Problem& problem, std::span<const Readings> readings) {
  if (!can_be_ranked(problem, readings)) return Transform::none;
  std::vector<ClassModel> models;
  for (const Transform transform : {Transform::none, Transform::ranks})
    models.push_back({ModelKind::kernel_machine, 0, transform, settings.small_kernel, 0, true});
  const std::vector<ClassTrial> trials = try_class_models(problem, readings, models);
  // Skew hurts trees and networks more than it does the kernel, so ranks are then expected to win.
  // Otherwise they only add a stage, and lose what lies beyond the training rows.
  const ClassTrial& expected = any_skewed(readings) ? trials.back() : trials.front();
  const ClassTrial& rival = any_skewed(readings) ? trials.front() : trials.back();
  return (problem.validation.clearly_beats(rival.loss, expected.loss) ? rival : expected)
      .transform();
}

ClassModel network_model(const NetworkSettings& plan, Transform transform) {
  return {.kind = ModelKind::network, .transform = transform, .network = plan};
}

/// A kernel machine, trees and a network, each of full size unless the small one did as well.
std::vector<ClassTrial> try_large_models(const Problem& problem, std::span<const Readings> readings,
                                         const ClassTrial& small_network) {
  const Transform transform = small_network.transform();
  const ClassTrial small = best_small_kernel(problem, readings, transform);
  ClassModel large = small.members[0].model;
  large.kernel.n_centres = settings.tried_centres;
  large.kernel.hinge_steps = KernelSettings().hinge_steps;
  std::vector models{large,
                     ClassModel{ModelKind::forest, 0, transform, {}, settings.forest.most_trees}};
  const bool has_room = sizes_in_room(problem, readings[0], transform).holds_every_model;
  if (has_room && std::ssize(class_names(problem.examples)) <= settings.most_boosted_classes)
    models.push_back({ModelKind::boosted_trees, 0, transform});
  if (has_room) models.push_back(network_model(settings.large_network, transform));
  std::vector<ClassTrial> trials = try_class_models(problem, readings, models);
  // Where centres are still what is lacking, the decoder gets more than were tried.
  if (trials[0].shortfall < small.shortfall) {
    trials[0].members[0].model.kernel.n_centres = settings.most_class_centres;
  } else {
    trials[0] = small;
  }
  if (!has_room) trials.push_back(small_network);
  if (small_network.shortfall < trials.back().shortfall) trials.back() = small_network;
  return trials;
}

}  // namespace

std::vector<ClassTrial> try_class_models(const Problem& problem, std::span<const Readings> readings,
                                         std::span<const ClassModel> models) {
  const auto folds = problem.validation.tuning_folds();
  const Index n_folds = std::ssize(folds);
  std::map<Transform, std::vector<Readings>> seen;
  for (const ClassModel& model : models) {
    for (auto& each = seen[model.transform]; each.size() < readings.size();)
      each.push_back(transformed(readings[each.size()], model.transform));
  }
  std::vector<Matrix> scores(models.size() * folds.size());
  parallel_for(problem.context, std::ssize(scores), [&](Index task) {
    const Split& fold = folds[task % n_folds];
    const ClassModel& model = models[task / n_folds];
    const Readings& own = seen.at(model.transform)[task % n_folds % std::ssize(readings)];
    scores[task] =
        outputs_of(fit_class_model(problem, own, fold.train, model),
                   own.model_inputs(fold.test, Stream(problem.context.seed, "test noise")));
  });
  const ScoreJudge judge(problem);
  std::vector<ClassTrial> trials(models.size());
  parallel_for(problem.context, std::ssize(models), [&](Index m) {
    trials[m] = judge.of_model(models[m], std::span(scores).subspan(m * n_folds, n_folds));
  });
  return trials;
}

ClassPilot class_pilot(const Problem& problem, std::span<const Readings> readings,
                       bool are_in_order, bool or_nonlinear) {
  ClassPilot pilot = try_pilots(problem, readings, Transform::none, or_nonlinear);
  const auto keep_if_better = [&](const ClassPilot& rival) {
    if (rival.loss.mean() < pilot.loss.mean()) pilot = rival;
  };
  if (or_nonlinear && can_be_ranked(problem, readings) && (pilot.is_curved || any_skewed(readings)))
    keep_if_better(try_pilots(problem, readings, Transform::ranks, true));
  if (any_skewed(readings)) {
    const ClassPilot straightened = try_pilots(problem, readings, Transform::normal_scores, false);
    pilot.is_curved &= problem.validation.clearly_beats(pilot.loss, straightened.loss);
    keep_if_better(straightened);
  }
  // Spare readings can hide a pattern from the pilots, but only a search's order would show it.
  const bool is_nonlinear = or_nonlinear && (pilot.is_curved || are_in_order);
  const ReadingsInUse in_use = without_spares(
      problem, readings, are_in_order, pilot.loss,
      [&](auto fewer) { return try_pilots(problem, fewer, pilot.transform, is_nonlinear).loss; });
  if (!in_use.count) return pilot;
  pilot = try_pilots(problem, in_use.in_folds(problem, readings), pilot.transform, or_nonlinear);
  pilot.in_use = in_use;
  return pilot;
}

ClassTrial best_class_model(const Problem& problem, std::span<const Readings> all_readings,
                            const ClassPilot& pilot, bool or_nonlinear) {
  const Validation& validation = problem.validation;
  const std::vector<Readings> readings = pilot.in_use.in_folds(problem, all_readings);
  ClassTrial simplest = best_linear_model(problem, readings);
  // Where a plane parts the classes, a rival can gain only by crowding the gap between them.
  if (!or_nonlinear || simplest.n_mistakes == 0) return simplest;
  const Transform transform =
      pilot.is_curved ? best_nonlinear_transform(problem, readings) : simplest.transform();
  const ClassSizes most = sizes_in_room(problem, readings[0], transform);
  if (most.n_units == 0) return simplest;
  std::vector<ClassModel> networks;
  networks.reserve(settings.networks.size());
  for (const NetworkSettings& plan : settings.networks)
    networks.push_back(network_model(plan, transform));
  const ClassTrial network = validation.winner(try_class_models(problem, readings, networks));
  const bool needs_network = validation.clearly_beats(network.loss, simplest.loss);
  if (!(pilot.is_curved || needs_network) || !has_few_classes(problem) || most.n_centres == 0)
    return needs_network ? network : simplest;

  std::vector<ClassTrial> members = try_large_models(problem, readings, network);
  members.push_back(
      simplest.transform() == transform
          ? simplest
          : validation.winner(try_class_models(problem, readings, discriminants(transform))));
  if (needs_network) simplest = network;
  const ClassTrial blend = best_blend(problem, members, settings.blend_votes);
  // The need for curves has been shown once, and need not be shown again.
  return validation.clearly_beats(simplest.loss, blend.loss) ||
                 blend.shortfall >= simplest.shortfall
             ? simplest
             : blend;
}

Stages train_class_decoder(const Problem& problem, const Readings& readings,
                           const ClassTrial& trial, bool balanced, Summary& summary) {
  Stages stages = problem.input_stages(readings);
  stages.features = stages_in_use(readings);
  summary.settings["calibration"] = trial.calibration;
  for (const auto& [model, factor] : trial.members) {
    summary.decoder += concat(stages.models.empty() ? "" : " + ", model.name());
    if (model.kind == ModelKind::discriminant) summary.settings["shrinkage"] = model.shrinkage;
    if (model.kind == ModelKind::network)
      summary.settings["weight_decay"] = model.network.weight_decay;
    if (model.kind == ModelKind::kernel_machine) {
      summary.settings["whitening"] = model.kernel.whitening;
      summary.settings["sharpness"] = model.kernel.sharpness;
      summary.settings["ridge"] = model.kernel.ridge;
    }
    stages.models.push_back(
        fit_class_model(problem, readings, index_range(problem.n_rows()), model));
    scale_scores(stages.models.back(), factor);
  }
  if (trial.transform() != Transform::none) summary.decoder += " on ranks";
  if (trial.prior_weight > 0) {
    const Map& first = stages.models.front();
    stages.models.push_back({Linear{Matrix(first.n_inputs(), first.n_outputs()),
                                    log_priors(problem, -trial.prior_weight, 0)}});
  }
  stages.probabilities = {trial.calibration, log_priors(problem, balanced ? 0 : 1)};
  return stages;
}

}  // namespace fewsense::sensors
