#include "cascade/sensor_stopping.hpp"

#include <algorithm>
#include <cmath>

#include "core/parallel.hpp"
#include "core/require.hpp"

namespace fewsense::cascade {
namespace {

/// A rule, and its sums over the held-out rows.
struct Tally : RunSums {
  StopRule rule;
  /// Of each row's credit less the fixed design's.
  double lead = 0;
  double squared_lead = 0;

  // Each bound allows for chance, and for choosing the luckiest of many rules.
  double error_bound() const {
    const double spread = std::sqrt(wrong * (1 - score().error_rate));
    return (wrong + 0.5 + 1.5 * spread) / std::max(1.0, answered);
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

/// Tallies rules that differ only in their falling thresholds, in one pass over each trace.
std::vector<Tally> tally_rules(std::span<const Trace> traces, StopRule rule,
                               std::span<const double> urges) {
  std::vector<Tally> tallies;
  for (const double urge : urges) {
    rule.least_urge = urge;
    tallies.emplace_back().rule = rule;
  }
  for (const Trace& trace : traces) {
    auto point = trace.points.begin();
    for (Tally& tally : tallies) {
      while (point + 1 != trace.points.end() && !tally.rule.stops(point->standing)) ++point;
      tally.add_run(point->standing.confidence >= rule.least_confidence,
                    double(point->label != trace.truth), point->cost);
      const double lead = trace.weight * (point->credit - trace.fixed_credit);
      tally.lead += lead;
      tally.squared_lead += lead * lead;
    }
  }
  return tallies;
}

std::vector<Tally> tally_all(std::span<const Trace> traces, bool may_be_unsure,
                             const Context& context) {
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
  std::vector<Tally> all;
  for (const double gain_power : {0.0, 0.5, 1.0}) {
    const std::vector<double> urges = urges_to_try(traces, {.gain_power = gain_power}, 100);
    std::vector<std::vector<Tally>> parts(confidences.size());
    parallel_for(context, std::ssize(parts), [&](Index i) {
      parts[i] = tally_rules(traces, {confidences[i], 0, gain_power}, urges);
    });
    for (const auto& part : parts) all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

std::string percent(double share) { return concat(std::round(1000 * share) / 10, "%"); }

Stopping match_fixed(std::vector<Tally> tallies, const CascadeOptions& options) {
  constexpr double tolerance = 0.001;
  const Tally best = std::ranges::max(tallies, {}, &Tally::lead_bound);
  const double least_lead = std::min(0.0, best.lead_bound()) - tolerance;
  std::erase_if(tallies, [&](const Tally& tally) { return tally.lead_bound() < least_lead; });
  const Tally& chosen = *std::ranges::min_element(tallies, {}, &Tally::cost);
  Stopping stopping{chosen.rule, chosen.score()};
  const double shortfall = -best.lead / best.n_runs;
  if (options.max_cost && shortfall > 0.01) {
    stopping.warnings.push_back(
        concat("the fixed design's accuracy cannot be reached within max_cost=", *options.max_cost,
               ": about ", percent(shortfall), " more of the answers will be wrong"));
  }
  return stopping;
}

Stopping reach_error_rate(std::vector<Tally> tallies, double target) {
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
  const double bound = std::max(target, safest.error_bound());
  std::erase_if(tallies, [&](const Tally& tally) { return tally.error_bound() > bound; });
  // A sample left unsure counts as much as reading ten in full.
  const double unsure_cost = 10 * std::ranges::max(tallies, {}, &Tally::cost).score().mean_cost;
  const Tally chosen = std::ranges::min(tallies, {}, [&](const Tally& tally) {
    const bool always_answers = tally.rule.least_confidence == 0;
    return std::pair(!always_answers, tally.cost - unsure_cost * tally.answered);
  });
  Stopping stopping{chosen.rule, chosen.score()};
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
  return stopping;
}

}  // namespace

double credit(bool is_right, double probability) {
  constexpr double trust = 0.7;
  return trust * probability + (1 - trust) * double(is_right);
}

Stopping choose_stopping(std::span<const Trace> traces, const CascadeOptions& options,
                         const Context& context) {
  std::vector<Tally> tallies = tally_all(traces, options.error_rate.has_value(), context);
  return options.error_rate ? reach_error_rate(std::move(tallies), *options.error_rate)
                            : match_fixed(std::move(tallies), options);
}

}  // namespace fewsense::cascade
