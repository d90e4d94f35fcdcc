#include "cascade/sensor_stopping.hpp"

#include <algorithm>
#include <cmath>
#include <map>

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
  /// The wrong answers that the probabilities foretell.
  double expected_wrong = 0;
  /// How many of the rows are worth one independent row.
  double design_effect = 1;

  void add(const Tally& other) {
    RunSums::add(other);
    lead += other.lead;
    squared_lead += other.squared_lead;
    expected_wrong += other.expected_wrong;
  }
  bool always_answers() const { return rule.least_confidence == 0; }

  /// The greater of two bounds. The first rests on the count of errors alone. Among many rules some
  /// pass it by luck, so the second is stricter, but borrows from the probabilities, which know no
  /// luck: it counts as well the further rows in which they foretell a few more errors.
  double error_bound() const {
    constexpr double foretold_errors = 8;
    if (answered == 0) return 1;
    const double n = answered / design_effect;
    const double errors = wrong / design_effect;
    const double more_rows = foretold_errors * answered / std::max(expected_wrong, 1e-9);
    return std::max(
        wilson_interval(errors / n, n, 1.5).high,
        wilson_interval((errors + foretold_errors) / (n + more_rows), n + more_rows, 2.5).high);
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
    const bool answers = point->standing.confidence >= tally.rule.least_confidence;
    tally.add_run(answers, double(point->label != trace.truth), point->cost);
    if (answers) tally.expected_wrong += 1 - point->standing.confidence;
    const double lead = trace.weight * (point->credit - trace.fixed_credit);
    tally.lead += lead;
    tally.squared_lead += lead * lead;
  }
}

/// Kish's design effect: the variance of the count of errors, where a subject's rows err together,
/// over that for independent rows.
double design_effect(std::span<const Trace> traces) {
  std::map<Index, double> by_subject;
  double apart = 1e-9;
  for (const Trace& trace : traces) {
    if (!trace.subject) return 1;
    const Trace::Point& last = trace.points.back();
    const double surprise = double(last.label != trace.truth) - (1 - last.standing.confidence);
    by_subject[*trace.subject] += surprise;
    apart += surprise * surprise;
  }
  double together = 0;
  for (const auto& [subject, surprise] : by_subject) together += surprise * surprise;
  return std::max(1.0, together / apart);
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
  const double effect = design_effect(traces);
  for (Tally& tally : blank) tally.design_effect = effect;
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
    sums[rule].design_effect = parts[0][rule].design_effect;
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

/// Refuses an error rate that the held-out rows do not confirm, and warns of unsure samples.
void check_error_rate(std::span<const Tally> tallies, double target, Stopping& stopping) {
  const double least_error =
      std::ranges::min(tallies, {},
                       [](const Tally& tally) { return std::pair(-tally.answered, tally.wrong); })
          .score()
          .error_rate;
  const Tally safest = std::ranges::min(tallies, {}, &Tally::error_bound);
  require(safest.error_bound() <= target, "error_rate=", target,
          " cannot be reached, or the rows are too few to confirm it: on ", Index(safest.n_runs),
          " held-out rows the cascade errs on ", percent(least_error), " of the samples, and on ",
          Index(safest.wrong), " of the ", Index(safest.answered),
          " that it is surest of, which supports ", percent(safest.error_bound()),
          " at best; allow more error, more cost or more sensors, or give more rows");
  if (stopping.score.unsure_rate > 0) {
    stopping.warnings.push_back(
        concat("error_rate=", target, " cannot be reached for every sample, so about ",
               percent(stopping.score.unsure_rate), " will be unsure; answering them all errs on ",
               percent(least_error)));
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
    check_error_rate(tallies, *options.error_rate, stopping);
  } else if (options.max_cost) {
    note_lost_accuracy(tallies, *options.max_cost, stopping);
  }
  return stopping;
}

}  // namespace fewsense::cascade
