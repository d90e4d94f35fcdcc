// A field is reconstructed by regressing its leading modes on the readings, so the regressor and
// the reconstructor share one method.

#include <algorithm>
#include <array>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "design/task.hpp"
#include "design/usable.hpp"
#include "sensors/everything.hpp"
#include "sensors/gaussian.hpp"
#include "sensors/nonlinear.hpp"
#include "sensors/options.hpp"
#include "sensors/patterns.hpp"
#include "sensors/qr.hpp"
#include "sensors/screening.hpp"
#include "sensors/settings.hpp"
#include "sensors/value_choice.hpp"
#include "sensors/value_training.hpp"

namespace fewsense::sensors {
namespace {

using Pools = std::vector<std::unique_ptr<Pool>>;

constexpr auto& value_nuggets = settings.value_nuggets;

double tune_value_nugget(const Problem& problem, const Pools& pools, const Matrix& scores) {
  std::vector<double> errors(value_nuggets.size());
  parallel_for(problem.context, std::ssize(value_nuggets), [&](Index n) {
    std::vector<Readings> readings;
    for (const auto& pool : std::span(pools).first(pools.size() - 1)) {
      ExplainedVariance objective(*pool, value_nuggets[n]);
      readings.push_back(problem.readings(pool->search().best_forward(objective)));
    }
    errors[n] =
        tune_line(problem, transformed(readings, pools.back()->is_ranked), scores).loss.mean();
  });
  return value_nuggets[steadiest_least(errors)];
}

Ranking rank_for_values(const Pool& pool, double nugget, const Patterns& patterns) {
  ExplainedVariance objective(pool, nugget);
  const Search search = pool.search();
  const Devices design = search.with_exchanges(objective, patterns.devices);
  const Pool chosen(pool.problem, pool.rows, design);
  ExplainedVariance empty(chosen, nugget);
  Ranking ranking = rank_devices(empty, design, search.n_leading(design, patterns.devices));
  credit_patterns(patterns, ranking);
  return ranking;
}

Ranking rank_nonlinearly(const Pool& pool, double nugget, const Devices& start) {
  Ranking found = search_nonlinearly(pool, start);
  if (!found.gains.empty()) return found;
  ExplainedVariance empty(pool, nugget);
  return rank_devices(empty, found.devices, std::ssize(pool.problem.rules.required));
}

/// Where a kernel does far better than a line, the nugget that was tuned for a line says little.
/// Each nugget then gives a design, and the kernel's own errors choose among them.
Ranking best_for_kernel(const Pool& pool, const Matrix& scores, const RidgeTrial& trial) {
  std::vector<Ranking> rankings(value_nuggets.size());
  std::vector<double> merits(value_nuggets.size());
  parallel_for(pool.problem.context, std::ssize(merits), [&](Index n) {
    rankings[n] = rank_for_values(pool, value_nuggets[n], {});
    const Readings readings = pool.problem.readings(rankings[n].devices).transformed(trial.ranked);
    merits[n] = -held_out_error(pool.problem, readings, scores, trial);
  });
  return rankings[argmax(merits)];
}

/// A design for each pool, and how those of the folds did.
struct ValueProposal {
  std::vector<Ranking> rankings;
  ValueChoice choice;
};

/// Repeats the whole search in each fold, so that the held-out rows judge it fairly.
ValueProposal search_for_values(Problem& problem, const Matrix& scores, bool is_field,
                                Summary& summary) {
  const Pools pools = gather_pools(problem);
  const Index n_pools = std::ssize(pools);
  report_progress(problem.context, "tuning the search", 0.2);
  const double nugget = tune_value_nugget(problem, pools, scores);
  summary.search = "explained variance";
  summary.settings["nugget"] = nugget;
  const auto propose = [&](bool is_in_order, const auto& ranking_in) {
    ValueProposal proposal{std::vector<Ranking>(n_pools)};
    std::vector<Readings> readings(n_pools - 1);
    parallel_for(problem.context, n_pools, [&](Index i) {
      proposal.rankings[i] = ranking_in(i);
      if (i < n_pools - 1) readings[i] = problem.readings(proposal.rankings[i].devices);
    });
    proposal.choice = best_value_model(problem, readings, scores, is_in_order);
    return proposal;
  };
  report_progress(problem.context, "choosing sensors", 0.5);
  ValueProposal best =
      propose(false, [&](Index i) { return rank_for_values(*pools[i], nugget, {}); });
  if (is_field) {
    if (best.choice.trial.is_curved)
      best.rankings.back() = best_for_kernel(*pools.back(), scores, best.choice.trial);
    return best;
  }
  const auto challenge = [&](std::string_view search, bool is_owed, const auto& ranking_in) {
    ValueProposal rival = propose(true, ranking_in);
    if (!is_owed && !is_worth_its_risk(problem, rival.choice.trial, best.choice.trial)) return;
    best = std::move(rival);
    summary.search = search;
  };
  std::vector<Patterns> patterns(n_pools);
  const auto find_in = [&](Index i) {
    patterns[i] = find_patterns(*pools[i], best.rankings[i].devices);
  };
  find_in(n_pools - 1);
  if (!patterns.back().devices.empty()) {
    parallel_for(problem.context, n_pools - 1, find_in);
    // The folds' luck in having them already may not hold in all the rows.
    const bool by_luck = std::ranges::all_of(index_range(n_pools - 1), [&](Index i) {
      return patterns[i].lie_within(best.rankings[i].devices);
    });
    challenge("explained variance and patterns", by_luck,
              [&](Index i) { return rank_for_values(*pools[i], nugget, patterns[i]); });
  }
  if (best.choice.is_nonlinear() && can_search_nonlinearly(problem)) {
    challenge("pruning and trees' gains", false, [&](Index i) {
      return rank_nonlinearly(*pools[i], nugget, best.rankings[i].devices);
    });
  }
  return best;
}

void design_for_values(Problem& problem, const Outputs& outputs, bool at_random, Design& design) {
  const bool is_field = design.question == Question::field;
  const Rules& rules = problem.rules;
  problem.targets = outputs.leading_scores(rules.expected_count());
  Summary& summary = design.summary;
  const auto finish = [&](const Readings& raw, const ValueChoice& choice) {
    const RidgeTrial& trial = choice.trial;
    const Readings readings = choice.in_use.of(problem, raw).transformed(trial.ranked);
    problem.set_decoder(train_value_decoder(problem, outputs, readings, trial, summary), readings,
                        outputs.variance(), design);
  };
  if (needs_reduction(problem) || (is_field && rules.reads_everything())) {
    const ReducedReadings sums(problem, is_field);
    const auto [in_use, trial] =
        is_field ? ValueChoice{{}, best_line(problem, sums.in_folds(), outputs.scores)}
                 : best_value_model(problem, sums.in_folds(), outputs.scores, false);
    record_everything(problem, design);
    design.decoder = sums.decoder(train_value_decoder(
        problem, outputs, in_use.of(problem, sums.in_all_rows()), trial, summary));
  } else if (const Devices fixed = design_without_search(problem, at_random); !fixed.empty()) {
    const Readings readings = problem.readings(fixed);
    if (rules.reads_everything()) {
      record_everything(problem, design);
    } else {
      problem.record(outputs.gains_in_order(problem, fixed), design);
    }
    finish(readings, best_value_model(problem, {&readings, 1}, outputs.scores, false));
  } else {
    const auto [rankings, choice] = search_for_values(problem, outputs.scores, is_field, summary);
    problem.record(outputs.as_shares_of_all(problem, rankings.back()), design);
    finish(problem.readings(rankings.back().devices), choice);
  }
}

/// Enough modes for what the sensors can see, in no more than about 200 MB.
Index usual_modes(const Problem& problem, Index n_outputs) {
  if (problem.rules.reads_everything()) return settings.field_modes;
  const Index count = problem.rules.expected_count();
  const Index wanted = std::max(3 * count, std::min<Index>(100, 2'000'000 / problem.n_rows()));
  return std::max(count, std::min(wanted, 20'000'000 / n_outputs));
}

}  // namespace
}  // namespace fewsense::sensors

namespace fewsense {

Design design_sensor_regressor(const Examples& given, const SensorRegressorOptions& options,
                               const Context& context) {
  using namespace sensors;
  Examples examples = given;
  Design design =
      begin_learning("sensor_regressor", Record::of(options), Question::targets, examples, context);
  require(!examples.targets.empty(), "predicting quantities needs targets for each row");
  check_values(examples.targets, {}, "the table of targets", context, examples.output_names);
  Problem problem(examples, options, Units::own, context);
  CentredData targets(problem.examples.targets, context);
  normalise(targets, Units::own);
  const Index n_modes = std::max<Index>(256, usual_modes(problem, targets.cols()));
  const Outputs outputs(targets, leading_modes(targets, n_modes, context), context);
  design_for_values(problem, outputs, options.method == SensorRegressorOptions::Method::random,
                    design);
  return design;
}

Design design_sensor_reconstructor(const Examples& given, const SensorReconstructorOptions& options,
                                   const Context& context) {
  using namespace sensors;
  using Method = SensorReconstructorOptions::Method;
  Examples examples = given;
  Design design = begin_learning("sensor_reconstructor", Record::of(options), Question::field,
                                 examples, context);
  SensorOptions limits = options;
  if (options.method == Method::qr && !limits.n_sensors && !limits.budget)
    limits.n_sensors = options.n_modes;
  Problem problem(examples, limits, Units::shared, context);
  design.summary.column_means = problem.data.valid_means();
  if (options.method == Method::qr && !problem.rules.reads_everything()) {
    design_by_qr(problem, options.n_modes, design);
    return design;
  }
  const Outputs outputs(
      problem.data,
      modes_for_sensors(problem, options.n_modes, usual_modes(problem, problem.data.cols()), 2),
      context);
  design_for_values(problem, outputs, options.method == Method::random, design);
  return design;
}

}  // namespace fewsense
