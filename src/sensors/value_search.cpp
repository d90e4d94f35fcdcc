#include "sensors/value_search.hpp"

#include <algorithm>

#include "core/order.hpp"
#include "core/parallel.hpp"
#include "sensors/gaussian.hpp"
#include "sensors/nonlinear.hpp"
#include "sensors/patterns.hpp"
#include "sensors/screening.hpp"
#include "sensors/settings.hpp"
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

}  // namespace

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

}  // namespace fewsense::sensors
