// Drafts the cascade without some of the rows, lets those set its blend and when it stops, and then
// drafts it from all of them.

#include <algorithm>
#include <cmath>

#include "cascade/sensor_stopping.hpp"
#include "cascade/sensor_training.hpp"
#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "design/usable.hpp"
#include "evaluation/splits.hpp"
#include "fewsense/sensor_cascade.hpp"
#include "kernels/vector_math.hpp"
#include "learning/calibration.hpp"
#include "learning/sampling.hpp"
#include "sensors/options.hpp"

namespace fewsense {
namespace cascade {
namespace {

/// A draft, and rows that took no part in it.
struct Fold {
  Examples train;
  Examples test;
  Draft draft;
  /// Of the test rows.
  Matrix readings;
  Matrix fixed_probabilities;
};

std::vector<Fold> draft_folds(const Examples& examples, const SensorClassifierOptions& fixed,
                              const CascadeOptions& options, const Context& context) {
  constexpr Index enough_held_out = 1500;
  constexpr Index most_held_out = 10'000;
  const std::vector<Split> splits = last_folds(examples, 4, enough_held_out, context.seed);
  require(!splits.empty(), "a cascade learns when to stop on held-out rows, but none of the ",
          examples.rows.rows(), " can be held out: each class needs two rows or two groups");
  std::vector<Fold> folds;
  folds.reserve(splits.size());
  for (const Split& split : splits) {
    folds.push_back(
        {select_rows(examples, split.train),
         sample_examples(select_rows(examples, split.test), most_held_out, context.seed)});
  }
  parallel_for(context, std::ssize(folds), [&](Index i) {
    Fold& fold = folds[i];
    fold.draft = draft_cascade(fold.train, fixed, options, context);
    fold.readings = noisy_readings(fold.draft.fixed, fixed, fold.test.rows, context);
    fold.fixed_probabilities = fold.draft.fixed.decode(fold.readings, context).values;
  });
  return folds;
}

/// The network's and the belief's scores, less the log priors, at points along held-out walks.
struct Opinions {
  Matrix network;
  Matrix belief;
  std::vector<int> labels;
};

Opinions held_out_opinions(std::span<const Fold> folds, std::span<const double> log_priors,
                           const Context& context) {
  constexpr Index per_walk = 3;
  Index n_rows = 0;
  for (const Fold& fold : folds) n_rows += fold.readings.rows();
  const Matrix blank(per_walk * n_rows, std::ssize(log_priors));
  Opinions opinions{blank, blank, std::vector<int>(blank.rows())};
  Index first = 0;
  for (const Fold& fold : folds) {
    const SensorModel& model = fold.draft.model;
    parallel_blocks(context, fold.readings.rows(), 64, [&](Index begin, Index end) {
      std::vector<double> memory(Walk::size(model));
      std::vector<double> workspace(model.network.workspace_size());
      Walk walk(model, memory);
      for (Index row = begin, at = per_walk * (first + begin); row < end; ++row) {
        Random random(Stream(context.seed, "opinions").at(first + row));
        const auto stops = checkpoints(std::ssize(model.stages), per_walk, random);
        walk_through(walk, fold.readings.row(row), stops, [&] {
          model.network.apply(walk.inputs(), opinions.network.row(at), workspace);
          std::ranges::transform(walk.belief().probabilities(), &opinions.belief(at, 0),
                                 log_belief);
          opinions.labels[at++] = fold.test.labels[row];
        });
      }
    });
    first += fold.readings.rows();
  }
  as_eigen(opinions.network).rowwise() -= as_vector(log_priors).transpose();
  as_eigen(opinions.belief).rowwise() -= as_vector(log_priors).transpose();
  return opinions;
}

Blend fit_blend(std::span<const Fold> folds, std::span<const double> log_priors, bool balanced,
                const Context& context) {
  const Opinions opinions = held_out_opinions(folds, log_priors, context);
  static constexpr std::array belief_shares{0.0, 0.25, 0.5, 0.75};
  std::vector<double> factors(belief_shares.size());
  std::vector<double> merits(belief_shares.size());
  parallel_for(context, std::ssize(merits), [&](Index i) {
    Matrix scores = opinions.network;
    as_eigen(scores) += belief_shares[i] * (as_eigen(opinions.belief) - as_eigen(scores));
    factors[i] = calibration_factor(scores, opinions.labels, log_priors);
    merits[i] = -cross_entropy(scores, opinions.labels, factors[i], log_priors);
  });
  const Index best = argmax(merits);
  Blend blend{factors[best] * (1 - belief_shares[best]),
              factors[best] * belief_shares[best],
              {log_priors.begin(), log_priors.end()}};
  as_vector(blend.offsets) *= (balanced ? 0 : 1) - factors[best];
  return blend;
}

/// The fixed design's share of the last answer that makes the held-out labels likeliest.
/// It is at least half: early answers are judged against the last, and would vouch for themselves.
double fit_fixed_share(std::span<const Fold> folds, const Context& context) {
  static constexpr std::array shares{0.5, 0.75, 1.0};
  std::vector<double> merits(shares.size());
  for (const Fold& fold : folds) {
    const SensorModel& model = fold.draft.model;
    Matrix own(fold.readings.rows(), fold.fixed_probabilities.cols());
    parallel_blocks(context, own.rows(), 64, [&](Index begin, Index end) {
      std::vector<double> memory(Walk::size(model));
      std::vector<double> workspace(model.network.workspace_size());
      Walk walk(model, memory);
      for (Index row = begin; row < end; ++row) {
        walk_through(walk, fold.readings.row(row), std::array{std::ssize(model.stages)},
                     [&] { walk.answer(own.row(row), workspace); });
      }
    });
    for (Index row = 0; row < own.rows(); ++row) {
      const int label = fold.test.labels[row];
      for (std::size_t i = 0; i < shares.size(); ++i) {
        merits[i] +=
            log_belief(std::lerp(own(row, label), fold.fixed_probabilities(row, label), shares[i]));
      }
    }
  }
  return shares[argmax(merits)];
}

/// Runs on each held-out row for as long as it can. The probabilities at each step are judged
/// against those from every sensor, which may be more than the cap on cost allows.
void add_traces(const Fold& fold, std::span<const double> class_weights, std::vector<Trace>& traces,
                const Context& context) {
  SensorModel uncapped = fold.draft.model;
  uncapped.max_cost.reset();
  const SensorCascade whole(std::move(uncapped), fold.draft.fixed.decoder);
  const SensorCascade cascade(fold.draft.model, fold.draft.fixed.decoder);
  const Index first = std::ssize(traces);
  traces.resize(first + fold.readings.rows());
  parallel_blocks(context, fold.readings.rows(), 32, [&](Index begin, Index end) {
    std::vector<double> state(cascade.workspace_size());

    const auto probabilities = std::span(state).first(cascade.n_outputs());
    for (Index row = begin; row < end; ++row) {
      Trace& trace = traces[first + row];
      const auto sample = fold.readings.row(row);
      cascade.run(sample, nullptr, state, [&](const std::optional<Step>&, const auto& so_far) {
        if (so_far.n_steps == 0) return;
        trace.points.push_back({cascade.standing(state), so_far.cost, int(argmax(probabilities))});
      });
      if (fold.draft.model.max_cost) whole.run(sample, nullptr, state);
      trace.truth = fold.test.labels[row];
      trace.weight = class_weights[trace.truth];
      const auto credit_of = [&](Index label) {
        return credit(label == trace.truth, probabilities[label]);
      };
      for (Trace::Point& point : trace.points) point.credit = credit_of(point.label);
      trace.fixed_credit = credit_of(argmax(fold.fixed_probabilities.row(row)));
    }
  });
}

/// Deals the folds' traces into parts. Subjects stay whole, and neighbours in a series together.
void deal_into_parts(std::span<const Fold> folds, std::span<Trace> traces, std::uint64_t seed) {
  constexpr int n_parts = 10;
  const Matrix no_cells(std::ssize(traces), 1);
  Examples held_out{.rows = no_cells, .time_ordered = folds[0].test.time_ordered};
  for (const Fold& fold : folds) {
    held_out.groups.insert(held_out.groups.end(), fold.test.groups.begin(), fold.test.groups.end());
  }
  for (std::size_t row = 0; row < held_out.groups.size(); ++row) {
    traces[row].subject = held_out.groups[row];
  }
  std::vector<Split> parts = make_folds(held_out, n_parts, seed);
  // The rows of a single subject can only be cut into blocks.
  if (parts.empty()) parts = make_folds({.rows = no_cells, .time_ordered = true}, n_parts, seed);
  for (Index part = 0; part < std::ssize(parts); ++part) {
    for (const Index row : parts[part].test) traces[row].part = part;
  }
}

/// The share of the held-out rows that are misread, given each fold's probabilities.
double held_out_error(std::span<const Fold> folds, auto probabilities_of) {
  double wrong = 0;
  double n_rows = 0;
  for (const Fold& fold : folds) {
    const Matrix& probabilities = probabilities_of(fold);
    for (Index row = 0; row < probabilities.rows(); ++row) {
      wrong += double(argmax(probabilities.row(row)) != fold.test.labels[row]);
    }
    n_rows += double(probabilities.rows());
  }
  return wrong / n_rows;
}

/// The options of the best fixed design of this cost. It need not keep the limits that call for
/// more sensors, and has at least one.
SensorClassifierOptions of_equal_cost(SensorClassifierOptions options, double cost,
                                      const SensorModel& model, double switch_cost) {
  options.method = SensorClassifierOptions::Method::automatic;
  options.n_modes.reset();
  options.include.clear();
  for (Region& region : options.regions) region.least = 0;
  const double spend =
      std::max(cost, std::ranges::min(model.stages, {}, &Stage::cost).cost) - switch_cost;
  if (options.costs.empty() || std::ranges::max(options.costs) == 0) {
    const Index most = options.n_sensors.value_or(std::ssize(model.columns));
    options.n_sensors = std::clamp<Index>(std::lround(spend), 1, most);
  } else {
    options.n_sensors.reset();
    options.budget = spend * (1 + 1e-9);
  }
  return options;
}

double cost_in_one_stage(const SensorModel& model, double switch_cost) {
  double cost = switch_cost;
  for (const Stage& stage : model.stages) cost += stage.cost - switch_cost;
  return cost;
}

}  // namespace
}  // namespace cascade

Design design_sensor_cascade(const Examples& given, const SensorClassifierOptions& fixed,
                             const CascadeOptions& options, const Context& context) {
  using namespace cascade;
  require(given.weights.empty() && fixed.class_weight.empty(),
          "a cascade counts every sample alike, so it takes no weights but balanced classes");
  Examples examples = given;
  Design design = begin_learning("sensor_cascade", Record::of(WithCascade{fixed, options}),
                                 Question::label, examples, context);
  check_cascade_options(options);
  require(!options.min_exposure, "min_exposure is for spectra, but this cascade reads sensors");
  Draft draft = draft_cascade(examples, fixed, options, context);
  SensorModel& model = draft.model;

  Context silent = context;
  silent.progress = nullptr;
  report_progress(context, "learning when to stop", 0);
  std::vector<Fold> folds = draft_folds(examples, fixed, options, silent);
  report_progress(context, "learning when to stop", 0.6);
  const std::vector<double>& log_priors = model.gaussians.log_priors;
  model.blend = fit_blend(folds, log_priors, fixed.balanced, context);
  std::vector<double> class_weights(log_priors.size(), 1);
  if (fixed.balanced) {
    as_vector(class_weights) = (-as_vector(log_priors)).array().exp() / double(log_priors.size());
  }
  for (Fold& fold : folds) fold.draft.model.blend = model.blend;
  model.blend.fixed_share = fit_fixed_share(folds, context);
  std::vector<Trace> traces;
  for (Fold& fold : folds) {
    fold.draft.model.blend = model.blend;
    add_traces(fold, class_weights, traces, context);
  }
  deal_into_parts(folds, traces, context.seed);
  const Stopping stopping = choose_stopping(traces, options, context);
  model.rule = stopping.rule;

  const double fixed_error =
      held_out_error(folds, [](const Fold& fold) { return fold.fixed_probabilities; });
  const double equal_cost_error = held_out_error(folds, [&](const Fold& fold) {
    const Design rival = design_sensor_classifier(
        fold.train,
        of_equal_cost(fixed, stopping.score.mean_cost, fold.draft.model, options.switch_cost),
        silent);
    const Matrix readings = noisy_readings(rival, fixed, fold.test.rows, context);
    return rival.decode(readings, context).values;
  });

  design.measurements.kind = Measurements::Kind::sensors;
  design.measurements.sensors = model.columns;
  design.summary = std::move(draft.fixed.summary);
  for (const std::string& warning : draft.fixed.warnings) {
    if (std::ranges::count(design.warnings, warning) == 0) design.warnings.push_back(warning);
  }
  design.warnings.insert(design.warnings.end(), stopping.warnings.begin(), stopping.warnings.end());
  design.summary.cascade = {stopping.score, cost_in_one_stage(model, options.switch_cost),
                            fixed_error, equal_cost_error};
  design.decoder = std::make_shared<SensorCascade>(std::move(model), draft.fixed.decoder);
  return design;
}

}  // namespace fewsense
