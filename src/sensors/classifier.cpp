#include <algorithm>
#include <array>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "design/task.hpp"
#include "sensors/class_training.hpp"
#include "sensors/everything.hpp"
#include "sensors/mixture.hpp"
#include "sensors/options.hpp"
#include "sensors/patterns.hpp"
#include "sensors/screening.hpp"
#include "sensors/sspoc.hpp"

namespace fewsense::sensors {
namespace {

/// Quantities whose linear prediction tells classes apart: an indicator for each, or for many
/// classes random codes. A rare class gets a larger code.
Matrix class_codes(const Examples& examples) {
  constexpr Index most_codes = 32;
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
    const Search search{pool_.study.rules, short_list, pool_.study.context};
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

double tune_class_nugget(const Study& study, std::span<const ClassSearch> folds) {
  static constexpr std::array nuggets{1e-3, 1e-2, 0.1, 0.4, 1.2};

  std::vector<double> losses(nuggets.size());
  parallel_for(study.context, std::ssize(nuggets), [&](Index n) {
    std::vector<Readings> readings(folds.size());
    std::ranges::transform(folds, readings.begin(), [&](const ClassSearch& fold) {
      return study.readings(fold.forward(nuggets[n]));
    });
    const std::array<ClassModel, 2> models{
        {{.shrinkage = nuggets[n]}, {.shrinkage = nuggets[n] / 10}}};
    losses[n] = least_loss(try_class_models(study, readings, models)).loss;
  });
  return nuggets[steadiest_least(losses)];
}

struct ClassChoice {
  Ranking ranking;
  ClassTrial trial;
};

/// Repeats the whole search in each fold, so that the held-out rows judge it fairly.
ClassChoice search_for_classes(const Study& study, bool or_network) {
  // With this many rows, the design that was judged is as good as one from them all would be.
  const bool fold_suffices = study.tuning_folds().back().train.size() >= 6000;
  const auto pools = gather_pools(study, !fold_suffices);
  std::vector<ClassSearch> searches;
  searches.reserve(pools.size());
  for (const auto& pool : pools) searches.emplace_back(*pool);
  const auto folds = std::span(searches).first(study.tuning_folds().size());
  report_progress(study.context, "tuning the search", 0.2);
  const double nugget = tune_class_nugget(study, folds);

  const auto readings_of = [&](Proposal proposal) {
    std::vector<Readings> readings(folds.size());
    parallel_for(study.context, std::ssize(folds), [&](Index f) {
      folds[f].propose(nugget, proposal);
      readings[f] = study.readings(folds[f].ranking(proposal).devices);
    });
    return readings;
  };
  const auto is_new = [&](Proposal proposal) {
    return proposal == by_means || std::ranges::any_of(folds, [&](const ClassSearch& fold) {
             return !std::ranges::is_permutation(fold.ranking(proposal).devices,
                                                 fold.ranking(Proposal(proposal - 1)).devices);
           });
  };

  report_progress(study.context, "choosing sensors", 0.4);
  const ClassTrial linear = best_class_model(study, readings_of(by_means), false);
  Proposal best = by_means;
  ClassTrial trial = linear;
  bool is_curved = false;
  for (const Proposal proposal : {by_means, with_patterns, by_mixture}) {
    // The dearest search is no use where a network does not even equal a linear decoder.
    if (!or_network || (proposal == by_mixture && !is_curved)) break;
    report_progress(study.context, "choosing the decoder", 0.6 + 0.1 * double(proposal));
    const std::vector<Readings> readings = readings_of(proposal);
    if (!is_new(proposal)) continue;
    const ClassTrial rival = least_loss(try_class_models(study, readings, networks));
    is_curved |= rival.loss < linear.loss;
    if (!rival.clearly_beats(trial)) continue;
    best = proposal;
    trial = rival;
  }
  if (!fold_suffices) searches.back().propose(nugget, best);
  return {searches.back().ranking(best), trial};
}

Ranking class_gains_in_order(const Study& study, const Devices& devices) {
  const Pool pool = pool_of(study, devices);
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
  Study study(examples, options, published ? Units::shared : Units::own, context);
  study.targets = class_codes(study.examples);
  if (options.balanced) study.class_power = 0;
  const bool or_network = options.decoder == SensorClassifierOptions::DecoderKind::automatic;

  if (published) {
    SspocResult result = run_sspoc(study, options.n_modes, options.coupling);
    study.record(class_gains_in_order(study, result.devices), design);
    design.summary.sensors.weights = std::move(result.weights);
    design.decoder = train_class_decoder(study, study.readings(result.devices), result.trial, true);
  } else if (needs_reduction(study)) {
    const Reduction reduction(study, 64, 32);
    const ClassTrial trial = best_class_model(study, reduction.in_folds(), or_network);
    record_everything(study, design);
    design.decoder = reduction.around(
        train_class_decoder(study, reduction.in_all_rows(), trial, options.balanced), false);
  } else if (const Devices fixed = design_without_search(study, options.method == Method::random);
             !fixed.empty()) {
    const Readings readings = study.readings(fixed);
    const ClassTrial trial = best_class_model(study, {&readings, 1}, or_network);
    if (study.rules.reads_everything()) {
      record_everything(study, design);
    } else {
      study.record(class_gains_in_order(study, fixed), design);
    }
    design.decoder = train_class_decoder(study, readings, trial, options.balanced);
  } else {
    const auto [ranking, trial] = search_for_classes(study, or_network);
    study.record(ranking, design);
    design.decoder =
        train_class_decoder(study, study.readings(ranking.devices), trial, options.balanced);
  }
  return design;
}

}  // namespace fewsense
