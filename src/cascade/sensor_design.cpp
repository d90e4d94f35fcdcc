// Makes the cascade without some of the rows, lets those choose its policy, calibrate it and set
// when it stops, and then makes it from all of them.

#include "cascade/sensor_design.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "cascade/sensor_folds.hpp"
#include "cascade/sensor_settings.hpp"
#include "cascade/sensor_stopping.hpp"
#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "design/usable.hpp"
#include "fewsense/sensor_cascade.hpp"
#include "sensors/options.hpp"

namespace fewsense {
namespace cascade {
namespace {

Design design_fixed(const Examples& examples, const SensorClassifierOptions& options,
                    const Context& context) {
  return design_sensor_classifier(examples, options, context);
}

Design design_fixed(const Examples& examples, const SensorRegressorOptions& options,
                    const Context& context) {
  return design_sensor_regressor(examples, options, context);
}

template <class Options>
constexpr bool is_classifier = std::is_same_v<Options, SensorClassifierOptions>;

double cost_in_one_step(std::span<const Bundle> bundles, double switch_cost) {
  double cost = switch_cost;
  for (const Bundle& bundle : bundles) cost += bundle.cost - switch_cost;
  return cost;
}

/// The options of a fixed design that spends no more than this, and otherwise keeps every limit.
template <class Options>
Options spending(Options options, double spend, Index pool_size) {
  options.method = Options::Method::automatic;
  if constexpr (is_classifier<Options>) options.n_modes.reset();
  if (options.costs.empty() || std::ranges::max(options.costs) == 0) {
    options.n_sensors = std::clamp<Index>(Index(spend + 1e-9), 1, pool_size);
  } else {
    options.budget = std::min(options.budget.value_or(HUGE_VAL), spend * (1 + 1e-13));
    // A count is a number to choose exactly, which so small a budget may not buy.
    options.n_sensors.reset();
  }
  return options;
}

/// Designs each fold's fixed designs, of which none is made twice.
template <class Options>
class FoldDesigns {
 public:
  FoldDesigns(const Rows& rows, const Context& context) : rows_(rows), context_(context) {}

  const std::vector<Design>& of(const Options& options) {
    const std::string key = Record::of(options).dump();
    if (!made_.contains(key)) {
      const auto splits = rows_.validation.tuning_folds();
      std::vector<Design> designs(splits.size());
      parallel_for(context_, std::ssize(splits), [&](Index i) {
        designs[i] = design_fixed(select_rows(rows_.examples, splits[i].train), options, context_);
      });
      made_[key] = std::move(designs);
    }
    return made_[key];
  }

  std::vector<Fold> begin_folds(const Options& fixed, const CascadeOptions& options) {
    std::vector<Fold> folds;
    for (const Design& design : of(fixed)) {
      folds.push_back(
          rows_.begin_fold(design, rows_.validation.tuning_folds()[folds.size()], options));
    }
    return folds;
  }

  std::vector<double> losses(const Options& options, std::span<const Fold> folds) {
    return losses_of(folds, [&](Index i) {
      return rows_.read(of(options)[i], rows_.validation.tuning_folds()[i].test).fixed_answers;
    });
  }

 private:
  const Rows& rows_;
  const Context& context_;
  std::map<std::string, std::vector<Design>> made_;
};

/// A regressor's errors are given as roots.
double error_of(double mean_loss, const SensorModel& model) {
  return model.targets ? std::sqrt(mean_loss) : mean_loss;
}

/// Fills in a begun design. `priced` are the options from which smaller designs are made. If
/// `kept_bundles` are given, the fixed design reads every column and the cascade keeps them all.
template <class Options>
Design design_cascade(Design design, const Examples& given, const Options& fixed,
                      const Options& priced, const CascadeOptions& options,
                      std::span<const Bundle> kept_bundles, const Context& context) {
  Context silent = context;
  silent.progress = nullptr;
  Design pool = design_fixed(given, fixed, context);
  bool balanced = false;
  if constexpr (is_classifier<Options>) balanced = fixed.balanced;
  const Rows rows(given, fixed, balanced, silent);
  const Split all_rows{.train = index_range(rows.examples.rows.rows())};
  const CascadeOptions bundling = kept_bundles.empty() ? options : CascadeOptions{};
  const auto keep_bundles = [&](Fold& fold) {
    if (kept_bundles.empty()) return;
    fold.model.policy = {{kept_bundles.begin(), kept_bundles.end()}, options.max_cost};
  };
  Fold whole = rows.begin_fold(std::move(pool), all_rows, bundling);
  keep_bundles(whole);
  const Index pool_size = fixed.n_sensors.value_or(whole.fixed.n_readings());
  const double fixed_cost = cost_in_one_step(whole.model.policy.bundles, options.switch_cost);

  report_progress(context, "learning what to read next", 0);
  FoldDesigns<Options> designs(rows, silent);
  std::vector<Fold> folds = designs.begin_folds(fixed, bundling);
  std::ranges::for_each(folds, keep_bundles);
  CrossValidation tried(std::move(folds), rows, silent);
  const std::vector<double> pool_losses = tried.fixed_losses;
  const bool is_capped = !whole.model.policy.affords(fixed_cost);

  report_progress(context, "learning when to stop", 0.5);
  // Reading the best next sensor can lose to sensors that were chosen to go together.
  if (is_capped && kept_bundles.empty()) {
    const Options small = spending(priced, *options.max_cost - options.switch_cost, pool_size);
    std::optional<std::vector<double>> losses;
    try {
      losses = designs.losses(small, tried.folds);
    } catch (const InvalidInput&) {  // NOLINT(bugprone-empty-catch)
      // The limits call for more sensors than the cap allows, so there is no such design.
    }
    if (losses) {
      const auto [lead, error] = tried.lead_over(*losses);
      if (lead - error < -settings.pool_tolerance) {
        Design within_cap = design_fixed(given, small, silent);
        // A budget may buy more cheap devices than were asked for.
        const std::vector<Index>& devices = within_cap.summary.sensors.devices;
        if (devices.empty() || devices.back() < pool_size) {
          tried = CrossValidation(designs.begin_folds(small, options), rows, silent);
          whole = rows.begin_fold(std::move(within_cap), all_rows, options);
        }
      }
    }
  }
  const Stopping stopping = choose_stopping(tried.runs, options, context);

  SensorModel& model = whole.model;
  fit_policy(whole.train, rows.n_classes(), tried.choice, model.policy, context);
  train_network(whole.train, balanced, model, context);
  const SensorModel& calibrated = tried.folds[0].model;
  model.calibrations = calibrated.calibrations;
  model.familiar_ratio = calibrated.familiar_ratio;
  model.fixed_share = calibrated.fixed_share;
  model.stopping = stopping.rule;
  for (Calibration& calibration : model.calibrations) {
    as_vector(calibration.offsets).array() += 2 * std::log(stopping.widening);
  }

  // This rival need not keep the limits that call for more sensors, and has at least one.
  Options free = priced;
  free.include.clear();
  for (Region& region : free.regions) region.least = 0;
  const double least_step = std::ranges::min(model.policy.bundles, {}, &Bundle::cost).cost;
  const double spend = std::max(stopping.score.mean_cost, least_step) - options.switch_cost;
  const std::vector<double> equal_cost_losses = designs.losses(
      spending(free, priced.costs.empty() ? std::round(spend) : spend, pool_size), tried.folds);

  design.measurements.kind = Measurements::Kind::sensors;
  design.measurements.sensors = model.columns;
  design.summary = std::move(whole.fixed.summary);
  design.summary.settings["cascade_normal_scores"] = double(tried.choice.on_normal_scores);
  design.summary.settings["cascade_latent_share"] = tried.choice.latent_share;
  design.summary.cascade = {stopping.score, fixed_cost,
                            error_of(as_vector(pool_losses).mean(), model),
                            error_of(as_vector(equal_cost_losses).mean(), model)};
  design.summary.cascade->error_rate = error_of(stopping.score.error_rate, model);
  for (const std::string& warning : whole.fixed.warnings) {
    if (std::ranges::count(design.warnings, warning) == 0) design.warnings.push_back(warning);
  }
  std::ranges::copy(stopping.warnings, std::back_inserter(design.warnings));
  const auto [lead, error] = tried.lead_over(pool_losses);
  if (is_capped && !options.error_rate && !options.max_deviation &&
      -lead > std::max(settings.notable_loss, error)) {
    const auto rounded = [](double share) { return std::round(1000 * share) / 10; };
    design.warnings.push_back(
        concat("the fixed design's accuracy cannot be reached within max_cost=", *options.max_cost,
               ": the ", model.targets ? "relative error" : "error", " rises from ",
               rounded(design.summary.cascade->fixed_error_rate), "% to ",
               rounded(design.summary.cascade->error_rate), "%"));
  }
  design.decoder = std::make_shared<SensorCascade>(std::move(model), whole.fixed.decoder);
  return design;
}

template <class Options>
Design design_cascade(std::string_view task, Examples examples, const Options& fixed,
                      const CascadeOptions& options, const Context& context) {
  const Question question = is_classifier<Options> ? Question::label : Question::targets;
  bool is_weighted = !examples.weights.empty();
  if constexpr (is_classifier<Options>) is_weighted |= !fixed.class_weight.empty();
  require(!is_weighted,
          "a cascade counts every sample alike, so it takes no weights but balanced classes");
  require(fixed.catalogue.empty(), "a cascade takes no catalogue: apply the filters to the data");
  if constexpr (!is_classifier<Options>) {
    require(!fixed.horizon && examples.times.values.empty(),
            "a cascade takes neither times nor a horizon");
  }
  Design design =
      begin_learning(task, Record::of(WithCascade{fixed, options}), question, examples, context);
  check_cascade_options(options, question);
  require(!options.min_exposure, "min_exposure is for spectra, but this cascade reads sensors");
  require(!fixed.max_decoder_bytes, "max_decoder_bytes is for fixed designs, not for a cascade");
  require(!options.max_masks, "max_masks is for spectra, but this cascade reads sensors");
  return design_cascade(std::move(design), examples, fixed, fixed, options, {}, context);
}

// Real readings are a table that is read whole, and that has the instrument's noise already.
template <class Options>
Design refit_cascade(const Design& design, Examples readings, const Context& context) {
  const auto old = Record::parse(design.recipe.options).as_options<WithCascade<Options>>();
  const SensorModel& before = dynamic_cast<const SensorCascade&>(*design.decoder).model();
  Options whole;
  if constexpr (is_classifier<Options>) {
    whole.decoder = old.fixed.decoder;
    whole.balanced = old.fixed.balanced;
  }
  Options priced = whole;
  priced.costs.resize(design.n_readings());
  for (const Bundle& bundle : before.policy.bundles) {
    priced.column_groups.push_back(bundle.sensors);
    priced.costs[bundle.sensors[0]] = std::max(0.0, bundle.cost - old.cascade.switch_cost);
  }
  Design fresh = begin_learning(design.recipe.task, Record(), design.question, readings, context);
  fresh = design_cascade(std::move(fresh), readings, whole, priced, old.cascade,
                         before.policy.bundles, context);
  const auto& cascade = dynamic_cast<const SensorCascade&>(*fresh.decoder);
  SensorModel model = cascade.model();
  model.columns = before.columns;
  model.noise = before.noise;
  fresh.decoder = std::make_shared<SensorCascade>(std::move(model), cascade.fixed());
  Design refitted = with_decoder_of(design, fresh);
  refitted.summary.cascade = fresh.summary.cascade;
  return refitted;
}

}  // namespace

Design refit_sensor_cascade(const Design& design, const Examples& readings,
                            const Context& context) {
  return design.question == Question::label
             ? refit_cascade<SensorClassifierOptions>(design, readings, context)
             : refit_cascade<SensorRegressorOptions>(design, readings, context);
}

}  // namespace cascade

Design design_sensor_cascade(const Examples& examples, const SensorClassifierOptions& fixed,
                             const CascadeOptions& options, const Context& context) {
  return cascade::design_cascade("sensor_cascade", examples, fixed, options, context);
}

Design design_sensor_regressor_cascade(const Examples& examples,
                                       const SensorRegressorOptions& fixed,
                                       const CascadeOptions& options, const Context& context) {
  return cascade::design_cascade("sensor_regressor_cascade", examples, fixed, options, context);
}

}  // namespace fewsense
