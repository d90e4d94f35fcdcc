#include <algorithm>
#include <array>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "design/task.hpp"
#include "learning/calibration.hpp"
#include "sensors/class_training.hpp"
#include "sensors/everything.hpp"
#include "sensors/mixture.hpp"
#include "sensors/options.hpp"
#include "sensors/patterns.hpp"
#include "sensors/screening.hpp"
#include "sensors/settings.hpp"
#include "sensors/sspoc.hpp"

namespace fewsense::sensors {
namespace {

/// Quantities whose linear prediction tells classes apart: an indicator for each, or for many
/// classes random codes. A rare class gets a larger code.
Matrix class_codes(const Examples& examples) {
  constexpr Index most_codes = settings.most_class_codes;
  const std::vector<Index> sizes = class_sizes(examples);
  const Index n_classes = std::ssize(sizes);
  Matrix codes(n_classes, n_classes == 2 ? 1 : std::min(n_classes, most_codes));
  as_eigen(codes).setIdentity();
  Random random(Stream(0, "class codes"));
  for (double& code : codes) code = n_classes > most_codes ? random.normal() : code;
  Matrix targets(examples.rows.rows(), codes.cols());
  for (Index i = 0; i < targets.rows(); ++i) {
    const int label = examples.labels[i];
    as_vector(targets.row(i)) = std::pow(double(sizes[label]), -0.25) * as_vector(codes.row(label));
  }
  return targets;
}

/// The three ways of searching, each of which sees more than the last, and can be fooled by more.
enum Proposal : std::uint8_t { by_means, with_patterns, by_mixture };

/// The searches in one pool. Each starts from the one before.
class ClassSearch {
 public:
  explicit ClassSearch(const Pool& pool) : pool_(pool), classes_(pool) {}

  Devices forward(double nugget) const {
    ClassSeparation objective(pool_, classes_, nugget);
    return pool_.search().best_forward(objective);
  }

  /// Makes the proposals up to `last` that are not yet made. One that cannot be repeats the one
  /// before.
  void propose(double nugget, Proposal last) {
    nugget_ = nugget;
    while (rankings_.size() <= last) rankings_.push_back(next_ranking());
  }

  const Ranking& ranking(Proposal proposal) const { return rankings_[proposal]; }

 private:
  Ranking next_ranking() {
    if (rankings_.empty()) return rank_linear({});
    const Ranking& before = rankings_.back();
    if (rankings_.size() == with_patterns) {
      patterns_ = find_patterns(pool_, before.devices);
      return patterns_.devices.empty() ? before : rank_linear(patterns_);
    }
    const bool possible =
        std::ssize(pool_.devices) == pool_.n_columns() &&
        MixtureInformation::is_supported(pool_, classes_, std::ssize(before.devices));
    return possible ? rank_by_mixture(before.devices) : before;
  }

  Ranking rank_linear(const Patterns& patterns) const {
    ClassSeparation objective(pool_, classes_, nugget_);
    ClassSeparation empty = objective;
    const Search search = pool_.search();
    const Devices design = search.with_exchanges(objective, patterns.devices);
    Ranking ranking = rank_devices(empty, design, search.n_leading(design, patterns.devices));
    credit_patterns(patterns, ranking);
    return ranking;
  }

  Ranking rank_by_mixture(Devices design) const {
    // Columns that add little to each other, from a search with a large nugget and one with ours.
    Devices short_list = design;
    for (const double nugget : {0.4, nugget_}) {
      ExplainedVariance objective(pool_, nugget);
      std::ranges::copy(best_in_turn(objective, pool_.devices, 128),
                        std::back_inserter(short_list));
    }
    // And those most like each sensor, which let it move a little.
    for (const Index column : pool_.columns_of(design)) {
      std::vector<double> likeness(pool_.n_columns());
      as_vector(likeness) = as_vector(pool_.covariance(column)).cwiseAbs();
      for (const Index like : top_indices(likeness, 160 / std::ssize(design)))
        short_list.push_back(pool_.devices[like]);
    }
    std::ranges::sort(short_list);
    short_list.erase(std::ranges::unique(short_list).begin(), short_list.end());

    MixtureInformation objective(pool_, classes_, short_list, design, nugget_ * 0.1);
    const Search search{pool_.problem.rules, short_list, pool_.problem.context};
    for (const Index device : design) objective.add(device);
    search.exchange(objective, design, std::ssize(search.rules.required),
                    int(std::clamp<Index>(30 / std::ssize(design), 1, 4)));
    for (const Index device : design) objective.remove(device);
    return rank_devices(objective, design, search.n_leading(design, patterns_.devices));
  }

  const Pool& pool_;
  ClassMeans classes_;
  double nugget_ = 0;
  Patterns patterns_;
  std::vector<Ranking> rankings_;
};

double tune_class_nugget(const Problem& problem, std::span<const ClassSearch> folds, bool ranked) {
  constexpr auto& nuggets = settings.class_nuggets;
  std::vector<double> losses(nuggets.size());
  parallel_for(problem.context, std::ssize(nuggets), [&](Index n) {
    std::vector<Readings> readings(folds.size());
    std::ranges::transform(folds, readings.begin(), [&](const ClassSearch& fold) {
      return problem.readings(fold.forward(nuggets[n]));
    });
    const std::array<ClassModel, 2> models{{{.shrinkage = nuggets[n], .ranked = ranked},
                                            {.shrinkage = nuggets[n] / 10, .ranked = ranked}}};
    losses[n] = problem.validation.winner(try_class_models(problem, readings, models)).loss.mean();
  });
  return nuggets[steadiest_least(losses)];
}

struct ClassChoice {
  Ranking ranking;
  ClassTrial trial;
};

/// Repeats the whole search in each fold, so that the held-out rows judge it fairly.
ClassChoice search_for_classes(Problem& problem, bool or_network, Summary& summary) {
  // With this many rows, the design that was judged is as good as one from them all would be.
  const bool fold_suffices =
      std::ssize(problem.validation.tuning_folds().back().train) >= settings.rows_that_suffice;
  const auto pools = gather_pools(problem, !fold_suffices);
  std::vector<ClassSearch> searches;
  searches.reserve(pools.size());
  for (const auto& pool : pools) searches.emplace_back(*pool);
  const auto folds = std::span(searches).first(problem.validation.tuning_folds().size());
  report_progress(problem.context, "tuning the search", 0.2);
  const double nugget = tune_class_nugget(problem, folds, pools.back()->is_ranked);

  const auto readings_of = [&](Proposal proposal) {
    std::vector<Readings> readings(folds.size());
    parallel_for(problem.context, std::ssize(folds), [&](Index f) {
      folds[f].propose(nugget, proposal);
      readings[f] = problem.readings(folds[f].ranking(proposal).devices);
    });
    return readings;
  };
  const auto is_new = [&](Proposal proposal) {
    return proposal == by_means || std::ranges::any_of(folds, [&](const ClassSearch& fold) {
             return !std::ranges::is_permutation(fold.ranking(proposal).devices,
                                                 fold.ranking(Proposal(proposal - 1)).devices);
           });
  };

  report_progress(problem.context, "choosing sensors", 0.4);
  const ClassTrial linear = best_linear_model(problem, readings_of(by_means));
  Proposal best = by_means;
  ClassTrial trial = linear;
  bool is_curved = false;
  for (const Proposal proposal : {by_means, with_patterns, by_mixture}) {
    // The dearest search is no use where a network does not even equal a linear decoder.
    if (!or_network || (proposal == by_mixture && !is_curved)) break;
    report_progress(problem.context, "choosing the decoder", 0.6 + 0.1 * double(proposal));
    const std::vector<Readings> readings = readings_of(proposal);
    if (!is_new(proposal)) continue;
    const ClassTrial rival = best_network(problem, readings, linear.model.ranked);
    is_curved |= rival.loss.mean() < linear.loss.mean();
    if (!problem.validation.clearly_beats(rival.loss, trial.loss)) continue;
    best = proposal;
    trial = rival;
  }
  if (!fold_suffices) searches.back().propose(nugget, best);
  summary.search = std::array{"class means", "class means and patterns", "class mixtures"}.at(best);
  summary.settings["nugget"] = nugget;
  return {searches.back().ranking(best), trial};
}

double class_entropy(const Examples& examples) {
  const auto logs = class_log_priors(examples.labels, std::ssize(class_names(examples)));
  return -as_vector(logs).dot(as_vector(logs).array().exp().matrix());
}

Ranking class_gains_in_order(const Problem& problem, const Devices& devices) {
  const Pool pool = pool_of(problem, devices);
  ClassSeparation objective(pool, ClassMeans(pool), 0.01);
  return rank_devices(objective, devices, std::ssize(devices));
}

}  // namespace
}  // namespace fewsense::sensors

namespace fewsense {

Design design_sensor_classifier(const Examples& examples, const SensorClassifierOptions& options,
                                const Context& context) {
  using namespace sensors;
  using Method = SensorClassifierOptions::Method;
  Design design =
      begin_design("sensor_classifier", Record::of(options), Question::label, examples, context);
  const bool published = options.method == Method::sspoc;
  Problem problem(examples, options, published ? Units::shared : Units::own, context);
  problem.targets = class_codes(problem.examples);
  if (options.balanced) problem.class_power = 0;
  const bool or_network = options.decoder == SensorClassifierOptions::DecoderKind::automatic;

  Summary& summary = design.summary;
  const auto finish = [&](const Readings& raw, const ClassTrial& trial) {
    const Readings readings = raw.transformed(trial.model.ranked);
    problem.set_decoder(
        train_class_decoder(problem, readings, trial, options.balanced || published, summary),
        readings, class_entropy(problem.examples), design);
  };

  if (published) {
    SspocResult result = run_sspoc(problem, options.n_modes, options.coupling);
    problem.record(class_gains_in_order(problem, result.devices), design);
    summary.search = "SSPOC";
    summary.sensors.weights = std::move(result.weights);
    finish(problem.readings(result.devices), result.trial);
  } else if (needs_reduction(problem)) {
    const ReducedReadings sums(problem, false);
    const ClassTrial trial = best_class_model(problem, sums.in_folds(), or_network);
    record_everything(problem, design);
    design.decoder = sums.decoder(
        train_class_decoder(problem, sums.in_all_rows(), trial, options.balanced, summary));
  } else if (const Devices fixed = design_without_search(problem, options.method == Method::random);
             !fixed.empty()) {
    const Readings readings = problem.readings(fixed);
    if (problem.rules.reads_everything()) {
      record_everything(problem, design);
    } else {
      problem.record(class_gains_in_order(problem, fixed), design);
    }
    finish(readings, best_class_model(problem, {&readings, 1}, or_network));
  } else {
    const auto [ranking, trial] = search_for_classes(problem, or_network, summary);
    problem.record(ranking, design);
    finish(problem.readings(ranking.devices), trial);
  }
  return design;
}

}  // namespace fewsense
