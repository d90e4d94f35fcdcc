#include "cascade/sensor_stopping.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "cascade/sensor_settings.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "evaluation/intervals.hpp"

namespace fewsense::cascade {
namespace {

/// One rule's sums over some held-out rows.
struct RuleSums : RunSums {
  double lead = 0;
  double squared_lead = 0;
  /// The wrong answers that the probabilities foretell.
  double expected_wrong = 0;

  void add(const Trajectory::Point& point, bool answers) {
    add_run(answers, point.loss, point.cost);
    lead += point.lead;
    squared_lead += point.lead * point.lead;
    expected_wrong += answers ? 1 - point.status.confidence : 0;
  }
  void add(const RuleSums& other) {
    RunSums::add(other);
    lead += other.lead;
    squared_lead += other.squared_lead;
    expected_wrong += other.expected_wrong;
  }
  /// It allows for chance, and for choosing the luckiest of many rules.
  double lead_bound() const { return (lead - std::sqrt(squared_lead + 1)) / n_runs; }
};

/// Kish's design effect: the variance of the count of errors, where a cluster's rows err together,
/// over that for independent rows.
double design_effect(std::span<const Trajectory> runs) {
  std::map<Index, double> by_cluster;
  double apart = 1e-9;
  for (const Trajectory& run : runs) {
    const double surprise = run.points.back().loss - (1 - run.points.back().status.confidence);
    by_cluster[run.cluster] += surprise;
    apart += surprise * surprise;
  }
  double together = 0;
  for (const auto& [cluster, surprise] : by_cluster) together += surprise * surprise;
  return std::max(1.0, together / apart);
}

/// Falling thresholds that between them stop from all of the runs at once to none early.
std::vector<double> thresholds_to_try(std::span<const Trajectory> runs, const StoppingRule& rule) {
  std::vector<double> lows;
  for (const Trajectory& run : runs) {
    double low = std::numeric_limits<double>::max();
    for (std::size_t i = 0; i + 1 < run.points.size(); ++i) {
      lows.push_back(low = std::min(low, rule.value_of_reading(run.points[i].status)));
    }
  }
  std::ranges::sort(lows);
  std::vector<double> thresholds;
  for (Index i = 0; i < settings.n_thresholds && !lows.empty(); ++i) {
    // Closest together among the high thresholds, where a step more is a large share of the cost.
    const double share = 1 - std::pow(double(i) / double(settings.n_thresholds), 2);
    thresholds.push_back(std::nextafter(lows[Index(share * double(lows.size() - 1))], HUGE_VAL));
  }
  thresholds.push_back(0);
  return thresholds;
}

/// None, and then from giving up on 1% of the samples to giving up on nine in ten.
std::vector<std::optional<double>> confidences_to_try(std::span<const Trajectory> runs) {
  std::vector<double> finals;
  for (const Trajectory& run : runs) finals.push_back(run.points.back().status.confidence);
  std::ranges::sort(finals);
  std::vector<std::optional<double>> confidences(1);
  for (Index i = 0; i < settings.n_confidences; ++i) {
    const double root = std::lerp(0.1, 0.95, double(i) / double(settings.n_confidences - 1));
    confidences.emplace_back(finals[Index(root * root * double(finals.size() - 1))]);
  }
  return confidences;
}

std::string percent(double share) { return concat(std::round(1000 * share) / 10, "%"); }

/// Every candidate rule, tried on each of a few parts of the rows.
class RuleSearch {
 public:
  RuleSearch(std::span<const Trajectory> runs, const CascadeOptions& options,
             const Context& context)
      : error_rate_(options.error_rate), design_effect_(design_effect(runs)) {
    const auto confidences =
        error_rate_ ? confidences_to_try(runs) : std::vector<std::optional<double>>(1);
    std::vector<Index> starts = {0};
    for (const double gain_power : {0.0, 0.5, 1.0}) {
      const std::vector<double> thresholds = thresholds_to_try(runs, {.gain_power = gain_power});
      for (const auto confidence : confidences) {
        for (const double threshold : thresholds)
          rules_.push_back({confidence, threshold, gain_power});
        starts.push_back(std::ssize(rules_));
      }
    }
    // Whole clusters are dealt to the parts in turn.
    std::map<Index, Index> part_of;
    for (const Trajectory& run : runs) {
      part_of.try_emplace(run.cluster, std::ssize(part_of) % settings.n_parts);
    }
    parts_.assign(std::min(settings.n_parts, std::ssize(part_of)),
                  std::vector<RuleSums>(rules_.size()));
    parallel_for(context, std::ssize(starts) - 1, [&](Index i) {
      for (const Trajectory& run : runs) {
        add_run(run, starts[i], starts[i + 1], parts_[part_of.at(run.cluster)]);
      }
    });
  }

  Stopping result() const {
    const std::vector<RuleSums> sums = sum_parts();
    const Index chosen = cheapest(sums, index_range(std::ssize(rules_)));
    Stopping stopping{rules_[chosen], cross_fitted_score(may_give_up(chosen))};
    if (error_rate_) check_error_rate(sums, stopping);
    return stopping;
  }

 private:
  bool may_give_up(Index rule) const { return rules_[rule].least_confidence.has_value(); }

  /// For rules that differ only in their falling thresholds.
  void add_run(const Trajectory& run, Index begin, Index end, std::span<RuleSums> sums) const {
    const StoppingRule& shared = rules_[begin];
    auto point = run.points.begin();
    double value = shared.value_of_reading(point->status);
    for (Index rule = begin; rule < end; ++rule) {
      while (point + 1 != run.points.end() &&
             !(shared.is_confident(point->status) && value < rules_[rule].threshold)) {
        value = shared.value_of_reading((++point)->status);
      }
      sums[rule].add(*point, shared.is_confident(point->status));
    }
  }

  /// By rule. A single part cannot be left out.
  std::vector<RuleSums> sum_parts(Index left_out = -1) const {
    std::vector<RuleSums> sums(rules_.size());
    for (Index part = 0; part < std::ssize(parts_); ++part) {
      if (part == left_out && parts_.size() > 1) continue;
      for (std::size_t rule = 0; rule < sums.size(); ++rule) sums[rule].add(parts_[part][rule]);
    }
    return sums;
  }

  /// The greater of two bounds. The first rests on the count of errors alone. Among many rules some
  /// pass it by luck, so the second is stricter, but borrows from the probabilities, which know no
  /// luck: it counts as well the further rows in which they foretell a few more errors.
  double error_bound(const RuleSums& sums) const {
    if (sums.answered == 0) return 1;
    const double n = sums.answered / design_effect_;
    const double errors = sums.wrong / design_effect_;
    const double more =
        settings.foretold_errors * sums.answered / std::max(sums.expected_wrong, 1e-9);
    return std::max(wilson_interval(errors / n, n, settings.counted_quantile).high,
                    wilson_interval((errors + settings.foretold_errors) / (n + more), n + more,
                                    settings.foretold_quantile)
                        .high);
  }

  /// The cheapest that meets the aim or, if none does, of those that come nearest.
  Index cheapest(std::span<const RuleSums> sums, std::vector<Index> rules) const {
    std::vector<double> shortfalls(sums.size(), HUGE_VAL);
    double most_cost = 0;
    for (const Index rule : rules) {
      shortfalls[rule] =
          error_rate_ ? error_bound(sums[rule]) - *error_rate_ : -sums[rule].lead_bound();
      most_cost = std::max(most_cost, sums[rule].score().mean_cost);
    }
    const double allowed = std::max(0.0, std::ranges::min(shortfalls)) +
                           (error_rate_ ? 0 : settings.stopping_tolerance);
    std::erase_if(rules, [&](Index rule) { return shortfalls[rule] > allowed; });
    return std::ranges::min(rules, {}, [&](Index rule) {
      return std::pair(may_give_up(rule),
                       sums[rule].cost - settings.unsure_cost * most_cost * sums[rule].answered);
    });
  }

  /// Counts each part under the rule that the others choose. They choose among rules that give up
  /// only if the real one does, or a cascade that always answers would be said to be unsure.
  CascadeScore cross_fitted_score(bool gives_up) const {
    std::vector<Index> rules = index_range(std::ssize(rules_));
    std::erase_if(rules, [&](Index rule) { return may_give_up(rule) != gives_up; });
    RunSums counted;
    for (Index part = 0; part < std::ssize(parts_); ++part) {
      counted.add(parts_[part][cheapest(sum_parts(part), rules)]);
    }
    return counted.score();
  }

  /// Refuses an error rate that the held-out rows do not confirm, and warns of unsure samples.
  void check_error_rate(std::span<const RuleSums> sums, Stopping& stopping) const {
    const RuleSums fullest = std::ranges::min(
        sums, {}, [](const RuleSums& rule) { return std::pair(-rule.answered, rule.wrong); });
    const RuleSums safest =
        std::ranges::min(sums, {}, [&](const RuleSums& rule) { return error_bound(rule); });
    const std::string least_error = percent(fullest.score().error_rate);
    require(error_bound(safest) <= *error_rate_, "error_rate=", *error_rate_,
            " cannot be reached, or the rows are too few to confirm it: on ", Index(safest.n_runs),
            " held-out rows the cascade errs on ", least_error, " of the samples, and on ",
            Index(safest.wrong), " of the ", Index(safest.answered),
            " that it is surest of, which supports ", percent(error_bound(safest)),
            " at best; allow more error, more cost or more sensors, or give more rows");
    if (stopping.score.unsure_rate == 0) return;
    stopping.warnings.push_back(
        concat("error_rate=", *error_rate_, " cannot be reached for every sample, so about ",
               percent(stopping.score.unsure_rate), " will be unsure; answering them all errs on ",
               least_error));
  }

  std::optional<double> error_rate_;
  double design_effect_;
  std::vector<StoppingRule> rules_;
  /// By part, and then by rule.
  std::vector<std::vector<RuleSums>> parts_;
};

/// A run stops when its deviation first dips, which is often by error. So the deviations are
/// widened until they hold just where runs stop.
Stopping stop_at_deviation(std::span<const Trajectory> runs, double max_deviation) {
  Stopping stopping{{-max_deviation, std::numeric_limits<double>::max()}};
  RunSums sums;
  double n_short = 0;
  for (;; stopping.widening *= settings.widening_step) {
    const auto is_small = [&](const Trajectory::Point& point) {
      return -point.status.confidence * stopping.widening <= max_deviation;
    };
    sums = {};
    n_short = 0;
    double excess = 0;
    for (const Trajectory& run : runs) {
      const auto point = std::find_if(run.points.begin(), run.points.end() - 1, is_small);
      sums.add_run(true, point->loss, point->cost);
      if (point + 1 == run.points.end()) {
        n_short += double(-point->status.confidence > max_deviation);
      } else {
        excess += point->surprise / (stopping.widening * stopping.widening) - 1;
      }
    }
    if (!(excess > 0)) break;
  }
  stopping.score = sums.score();
  if (n_short > settings.notable_loss * sums.n_runs) {
    stopping.warnings.push_back(concat("max_deviation=", max_deviation, " cannot be reached for ",
                                       percent(n_short / sums.n_runs),
                                       " of the samples, which read all that they can and are "
                                       "answered with larger deviations"));
  }
  return stopping;
}

}  // namespace

Stopping choose_stopping(std::span<const Trajectory> runs, const CascadeOptions& options,
                         const Context& context) {
  if (options.max_deviation) return stop_at_deviation(runs, *options.max_deviation);
  return RuleSearch(runs, options, context).result();
}

}  // namespace fewsense::cascade
