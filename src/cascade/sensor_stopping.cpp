#include "cascade/sensor_stopping.hpp"

#include <algorithm>
#include <cmath>

#include "core/parallel.hpp"
#include "core/require.hpp"
#include "evaluation/intervals.hpp"

namespace fewsense::cascade {
namespace {

/// A rule, and its sums over the held-out rows.
struct Tally : RunSums {
  StopRule rule;
  /// Of each row's credit less the fixed design's.
  double lead = 0;
  double squared_lead = 0;

  void add(const Tally& other) {
    RunSums::add(other);
    lead += other.lead;
    squared_lead += other.squared_lead;
  }
  bool always_answers() const { return rule.least_confidence == 0; }

  // Each bound allows for chance, and for choosing the luckiest of many rules.
  double error_bound() const {
    return answered > 0 ? wilson_interval(wrong / answered, answered, 2).high : 1;
  }
  double lead_bound() const { return (lead - std::sqrt(squared_lead + 1)) / n_runs; }
};

/// Thresholds that between them stop from all of the runs at once to none early.
std::vector<double> urges_to_try(std::span<const Trace> traces, const StopRule& rule, Index count) {
  std::vector<double> lows;
  for (const Trace& trace : traces) {
    double low = std::numeric_limits<double>::max();
    for (std::size_t i = 0; i + 1 < trace.points.size(); ++i) {
      lows.push_back(low = std::min(low, rule.urge(trace.points[i].standing)));
    }
  }
  std::vector<double> urges = {0};
  if (lows.empty()) return urges;
  std::ranges::sort(lows);
  for (Index i = 0; i < count; ++i) {
    // Closest together among the high thresholds, where a step more is a large share of the cost.
    const double share = 1 - std::pow(double(i) / double(count), 2);
    urges.push_back(std::nextafter(lows[Index(share * double(lows.size() - 1))], HUGE_VAL));
  }
  std::ranges::sort(urges, std::greater());
  return urges;
}

/// By part of the rows, and then by rule.
using PartTallies = std::vector<std::vector<Tally>>;

/// Adds a trace to the tallies of rules that differ only in their falling thresholds.
void tally_trace(const Trace& trace, std::span<Tally> tallies) {
  auto point = trace.points.begin();
  for (Tally& tally : tallies) {
    while (point + 1 != trace.points.end() && !tally.rule.stops(point->standing)) ++point;
    tally.add_run(point->standing.confidence >= tally.rule.least_confidence,
                  double(point->label != trace.truth), point->cost);
    const double lead = trace.weight * (point->credit - trace.fixed_credit);
    tally.lead += lead;
    tally.squared_lead += lead * lead;
  }
}

PartTallies tally_all(std::span<const Trace> traces, bool may_be_unsure, const Context& context) {
  std::vector<double> confidences = {0};
  if (may_be_unsure) {
    std::vector<double> finals;
    for (const Trace& trace : traces) finals.push_back(trace.points.back().standing.confidence);
    std::ranges::sort(finals);
    // From giving up on 1% of the samples to giving up on nine in ten.
    for (int i = 3; i <= 28; ++i) {
      confidences.push_back(finals[Index(std::pow(i / 29.5, 2) * double(finals.size() - 1))]);
    }
  }
  std::vector<Tally> blank;
  std::vector<std::size_t> starts = {0};
  for (const double gain_power : {0.0, 0.5, 1.0}) {
    const std::vector<double> urges = urges_to_try(traces, {.gain_power = gain_power}, 100);
    for (const double confidence : confidences) {
      for (const double urge : urges) blank.emplace_back().rule = {confidence, urge, gain_power};
      starts.push_back(blank.size());
    }
  }
  PartTallies parts(std::ranges::max_element(traces, {}, &Trace::part)->part + 1, blank);
  parallel_for(context, std::ssize(starts) - 1, [&](Index i) {
    for (const Trace& trace : traces) {
      tally_trace(trace,
                  std::span(parts[trace.part]).subspan(starts[i], starts[i + 1] - starts[i]));
    }
  });
  return parts;
}

/// Each rule's tally over every part but `left_out`.
std::vector<Tally> sum_parts(const PartTallies& parts, Index left_out = -1) {
  std::vector<Tally> sums(parts[0].size());
  for (std::size_t rule = 0; rule < sums.size(); ++rule) {
    sums[rule].rule = parts[0][rule].rule;
    for (Index part = 0; part < std::ssize(parts); ++part) {
      if (part != left_out) sums[rule].add(parts[part][rule]);
    }
  }
  return sums;
}

std::string percent(double share) { return concat(std::round(1000 * share) / 10, "%"); }

Tally cheapest_to_match_fixed(std::vector<Tally> tallies) {
  constexpr double tolerance = 0.001;
  const Tally best = std::ranges::max(tallies, {}, &Tally::lead_bound);
  const double least_lead = std::min(0.0, best.lead_bound()) - tolerance;
  std::erase_if(tallies, [&](const Tally& tally) { return tally.lead_bound() < least_lead; });
  return std::ranges::min(tallies, {}, &Tally::cost);
}

/// If no rule is sure to keep to the error rate, it is one of the safest.
Tally cheapest_to_keep(std::vector<Tally> tallies, double error_rate) {
  const Tally safest = std::ranges::min(tallies, {}, &Tally::error_bound);
  const double bound = std::max(error_rate, safest.error_bound());
  std::erase_if(tallies, [&](const Tally& tally) { return tally.error_bound() > bound; });
  // A sample left unsure counts as much as reading ten in full.
  const double unsure_cost = 10 * std::ranges::max(tallies, {}, &Tally::cost).score().mean_cost;
  return std::ranges::min(tallies, {}, [&](const Tally& tally) {
    return std::pair(!tally.always_answers(), tally.cost - unsure_cost * tally.answered);
  });
}

Tally cheapest(std::vector<Tally> tallies, const CascadeOptions& options) {
  return options.error_rate ? cheapest_to_keep(std::move(tallies), *options.error_rate)
                            : cheapest_to_match_fixed(std::move(tallies));
}

/// Counts each part under the rule that the others choose. They choose among rules that give up
/// only if the real one does, or a cascade that always answers would be said to be unsure at times.
CascadeScore cross_fitted_score(const PartTallies& parts, bool always_answers,
                                const CascadeOptions& options) {
  RunSums counted;
  for (Index part = 0; part < std::ssize(parts); ++part) {
    std::vector<Tally> others = sum_parts(parts, part);
    std::erase_if(others,
                  [&](const Tally& tally) { return tally.always_answers() != always_answers; });
    const StopRule rule = cheapest(std::move(others), options).rule;
    counted.add(*std::ranges::find(parts[part], rule, &Tally::rule));
  }
  return counted.score();
}

void note_lost_accuracy(std::span<const Tally> tallies, double max_cost, Stopping& stopping) {
  const Tally best = std::ranges::max(tallies, {}, &Tally::lead_bound);
  const double shortfall = -best.lead / best.n_runs;
  if (shortfall <= 0.01) return;
  stopping.warnings.push_back(
      concat("the fixed design's accuracy cannot be reached within max_cost=", max_cost, ": about ",
             percent(shortfall), " more of the answers will be wrong"));
}

/// Refuses an error rate that is out of reach, and warns of one that is only just within it.
void check_error_rate(std::span<const Tally> tallies, const Tally& chosen, double target,
                      Stopping& stopping) {
  const double least_error =
      std::ranges::min(tallies, {},
                       [](const Tally& tally) { return std::pair(-tally.answered, tally.wrong); })
          .score()
          .error_rate;
  const Tally safest = std::ranges::min(tallies, {}, &Tally::error_bound);
  const bool confirmed = safest.error_bound() <= target;
  // So few answers are free of errors by luck.
  const bool plausible = safest.score().error_rate <= target && safest.error_bound() < 0.1;
  require(confirmed || plausible, "error_rate=", target,
          " cannot be reached: on held-out rows the cascade errs on ", percent(least_error),
          " of the samples, and on ", percent(safest.score().error_rate), " of the ",
          Index(safest.answered),
          " that it is surest of; allow more error, more cost or more sensors");

  if (stopping.score.unsure_rate > 0) {
    stopping.warnings.push_back(
        concat("error_rate=", target, " cannot be reached for every sample, so about ",
               percent(stopping.score.unsure_rate), " will be unsure; answering them all errs on ",
               percent(least_error)));
  }
  if (!confirmed) {
    stopping.warnings.push_back(
        concat("error_rate=", target, " was met on the ", Index(chosen.answered),
               " held-out rows that were answered, but they are too few to confirm it: it may be ",
               percent(chosen.error_bound())));
  }
}

}  // namespace

double credit(bool is_right, double probability) {
  constexpr double trust = 0.7;
  return trust * probability + (1 - trust) * double(is_right);
}

Stopping choose_stopping(std::span<const Trace> traces, const CascadeOptions& options,
                         const Context& context) {
  const PartTallies parts = tally_all(traces, options.error_rate.has_value(), context);
  const std::vector<Tally> tallies = sum_parts(parts);
  const Tally chosen = cheapest(tallies, options);
  Stopping stopping{chosen.rule, cross_fitted_score(parts, chosen.always_answers(), options)};
  if (options.error_rate) {
    check_error_rate(tallies, chosen, *options.error_rate, stopping);
  } else if (options.max_cost) {
    note_lost_accuracy(tallies, *options.max_cost, stopping);
  }
  return stopping;
}

}  // namespace fewsense::cascade
