#include <algorithm>
#include <array>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "design/task.hpp"
#include "design/usable.hpp"
#include "learning/calibration.hpp"
#include "sensors/catalogue.hpp"
#include "sensors/class_training.hpp"
#include "sensors/everything.hpp"
#include "sensors/gaussian.hpp"
#include "sensors/mode_posterior.hpp"
#include "sensors/nonlinear.hpp"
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
enum Proposal : std::uint8_t { by_means, with_patterns, nonlinearly };

/// The searches in one pool.
class ClassSearch {
 public:
  explicit ClassSearch(const Pool& pool) : pool_(pool), classes_(pool) {}

  Devices forward(double nugget) const {
    ClassSeparation objective(pool_, classes_, nugget);
    return pool_.search().best_forward(objective);
  }

  /// Each is made once, from the one before. Without patterns, the second repeats the first.
  const Ranking& propose(double nugget, Proposal proposal) {
    while (rankings_.size() <= proposal) rankings_.push_back(next_ranking(nugget));
    return rankings_[proposal];
  }

  /// Tells the nonlinear search what is known by then.
  void advise(const ClassPilot& pilot, std::vector<Devices> found_in_folds = {}) {
    ranked_ = pilot.transform != Transform::none;
    found_in_folds_ = std::move(found_in_folds);
  }

  bool found_patterns() const { return !patterns_.devices.empty(); }
  bool had_patterns_by_luck() const { return patterns_.lie_within(rankings_[by_means].devices); }

 private:
  Ranking next_ranking(double nugget) {
    const Search search = pool_.search();
    ClassSeparation empty(pool_, classes_, nugget);
    if (rankings_.size() == nonlinearly) {
      Ranking found = search_nonlinearly(pool_, rankings_.back().devices, ranked_, found_in_folds_);
      return found.gains.empty()
                 ? rank_devices(empty, found.devices, std::ssize(search.rules.required))
                 : found;
    }
    if (rankings_.size() == with_patterns) {
      patterns_ = find_patterns(pool_, rankings_.back().devices);
      if (!found_patterns()) return rankings_.back();
    }
    ClassSeparation objective = empty;
    const Devices design = search.with_exchanges(objective, patterns_.devices);
    Ranking ranking = rank_devices(empty, design, search.n_leading(design, patterns_.devices));
    credit_patterns(patterns_, ranking);
    return ranking;
  }

  const Pool& pool_;
  ClassMeans classes_;
  Patterns patterns_;
  bool ranked_ = false;
  std::vector<Devices> found_in_folds_;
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
    const Transform transform = ranked ? Transform::normal_scores : Transform::none;
    const std::array<ClassModel, 2> models{
        {{.shrinkage = nuggets[n], .transform = transform},
         {.shrinkage = nuggets[n] / 10, .transform = transform}}};
    losses[n] = problem.validation.winner(try_class_models(problem, readings, models)).loss.mean();
  });
  return nuggets[steadiest_least(losses)];
}

/// A design, and what its decoder should be.
struct ClassChoice {
  Ranking ranking;
  ReadingsInUse in_use;
  ClassTrial trial;
};

/// How a search did in the folds.
struct ClassCandidate {
  Proposal proposal = by_means;
  std::vector<Readings> readings;
  ClassPilot pilot;
};

ClassCandidate try_search(const Problem& problem, std::span<ClassSearch> folds, double nugget,
                          Proposal proposal, bool or_nonlinear) {
  std::vector<Readings> readings(folds.size());
  parallel_for(problem.context, std::ssize(folds), [&](Index f) {
    readings[f] = problem.readings(folds[f].propose(nugget, proposal).devices);
  });
  ClassPilot pilot = class_pilot(problem, readings, proposal != by_means, or_nonlinear);
  return {proposal, std::move(readings), std::move(pilot)};
}

ClassCandidate best_search(const Problem& problem, std::span<ClassSearch> folds, double nugget,
                           bool or_nonlinear) {
  report_progress(problem.context, "choosing sensors", 0.3);
  ClassCandidate best = try_search(problem, folds, nugget, by_means, or_nonlinear);
  if (!or_nonlinear) return best;
  parallel_for(problem.context, std::ssize(folds),
               [&](Index f) { folds[f].propose(nugget, with_patterns); });
  if (std::ranges::any_of(folds, &ClassSearch::found_patterns)) {
    ClassCandidate rival = try_search(problem, folds, nugget, with_patterns, true);
    // The folds' luck may not hold in all the rows.
    if (problem.validation.clearly_beats(rival.pilot.loss, best.pilot.loss) ||
        std::ranges::all_of(folds, &ClassSearch::had_patterns_by_luck))
      best = std::move(rival);
  }
  // The dearest search is no use unless the classes' boundaries are curved. If they are, it is
  // expected to win, and must lose clearly to be dropped.
  if (!best.pilot.is_curved || !can_search_nonlinearly(problem)) return best;
  report_progress(problem.context, "choosing sensors", 0.5);
  for (ClassSearch& fold : folds) fold.advise(best.pilot);
  ClassCandidate rival = try_search(problem, folds, nugget, nonlinearly, true);
  rival.pilot.is_curved = true;
  return problem.validation.clearly_beats(best.pilot.loss, rival.pilot.loss) ? best : rival;
}

/// Repeats the whole search in each fold, so that the held-out rows judge it fairly.
ClassChoice search_for_classes(Problem& problem, bool or_nonlinear, Summary& summary) {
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
  const auto [proposal, readings, pilot] = best_search(problem, folds, nugget, or_nonlinear);
  summary.search =
      std::array{"class means", "class means and patterns", "pruning and trees' gains"}.at(
          proposal);
  summary.settings["nugget"] = nugget;
  std::vector<Devices> found;
  for (ClassSearch& fold : folds) found.push_back(fold.propose(nugget, proposal).devices);
  searches.back().advise(pilot, std::move(found));
  report_progress(problem.context, "choosing the decoder", 0.7);
  return {searches.back().propose(nugget, proposal), pilot.in_use,
          best_class_model(problem, readings, pilot, or_nonlinear)};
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

/// Without room for a network, sensors must be chosen for what a line can see.
bool has_room_for_curves(const Problem& problem) {
  return problem.rules.reads_everything() ||
         class_model_sizes(problem.room.left_by(expected_readings(problem.rules)),
                           std::ssize(class_names(problem.examples)))
                 .n_units > 0;
}

Design design_for_classes(const Examples& given, const SensorClassifierOptions& options, Index room,
                          const Context& context) {
  using Method = SensorClassifierOptions::Method;
  std::vector<std::string> notes;
  Examples examples = through_catalogue(given, options.catalogue, notes, context);
  Design design =
      begin_learning("sensor_classifier", Record::of(options), Question::label, examples, context);
  design.warnings.insert(design.warnings.end(), notes.begin(), notes.end());
  const bool published = options.method == Method::sspoc;
  Problem problem(examples, options, published ? Units::shared : Units::own, context);
  problem.targets = class_codes(problem.examples);
  problem.room = {room};
  if (options.balanced) problem.class_power = 0;
  const bool or_nonlinear = options.decoder == SensorClassifierOptions::DecoderKind::automatic &&
                            has_room_for_curves(problem);

  Summary& summary = design.summary;
  const auto finish = [&](const Readings& raw, const ClassTrial& trial) {
    const Readings readings = transformed(raw, trial.transform());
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
    const ClassPilot pilot = class_pilot(problem, sums.in_folds(), false, or_nonlinear);
    const ClassTrial trial = best_class_model(problem, sums.in_folds(), pilot, or_nonlinear);
    record_everything(problem, design);
    design.decoder = sums.decoder(train_class_decoder(
        problem, pilot.in_use.of(problem, sums.in_all_rows()), trial, options.balanced, summary));
  } else if (const Devices fixed = design_without_search(problem, options.method == Method::random);
             !fixed.empty()) {
    const Readings readings = problem.readings(fixed);
    if (problem.rules.reads_everything()) {
      record_everything(problem, design);
    } else {
      problem.record(class_gains_in_order(problem, fixed), design);
    }
    const ClassPilot pilot = class_pilot(problem, {&readings, 1}, false, or_nonlinear);
    finish(pilot.in_use.of(problem, readings),
           best_class_model(problem, {&readings, 1}, pilot, or_nonlinear));
  } else {
    const auto [ranking, in_use, trial] = search_for_classes(problem, or_nonlinear, summary);
    problem.record(ranking, design);
    finish(in_use.of(problem, problem.readings(ranking.devices)), trial);
  }
  record_catalogue(given, options.catalogue, design);
  return with_class_weights(std::move(design));
}

}  // namespace
}  // namespace fewsense::sensors

namespace fewsense {

Design design_sensor_classifier(const Examples& examples, const SensorClassifierOptions& options,
                                const Context& context) {
  return design_within(options.max_decoder_bytes, [&](Index room) {
    return sensors::design_for_classes(examples, options, room, context);
  });
}

}  // namespace fewsense
