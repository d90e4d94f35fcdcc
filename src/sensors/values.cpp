// A field is reconstructed by regressing its leading modes on the readings, so the regressor and
// the reconstructor share one method.

#include <algorithm>
#include <array>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "design/task.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "sensors/everything.hpp"
#include "sensors/gaussian.hpp"
#include "sensors/options.hpp"
#include "sensors/outputs.hpp"
#include "sensors/patterns.hpp"
#include "sensors/qr.hpp"
#include "sensors/ridge.hpp"
#include "sensors/screening.hpp"

namespace fewsense::sensors {
namespace {

using Pools = std::vector<std::unique_ptr<Pool>>;

constexpr std::array value_nuggets{1e-9, 1e-6, 1e-4, 3e-3, 0.03, 0.3};

double tune_value_nugget(const Study& study, const Pools& pools, const Matrix& scores) {
  std::vector<double> errors(value_nuggets.size());
  parallel_for(study.context, std::ssize(value_nuggets), [&](Index n) {
    std::vector<Readings> readings;
    for (const auto& pool : std::span(pools).first(pools.size() - 1)) {
      ExplainedVariance objective(*pool, value_nuggets[n]);
      readings.push_back(study.readings(pool->search().best_forward(objective)));
    }
    errors[n] = best_line(study, readings, scores).error;
  });
  return value_nuggets[steadiest_least(errors)];
}

Ranking rank_for_values(const Pool& pool, double nugget, const Patterns& patterns) {
  ExplainedVariance objective(pool, nugget);
  const Search search = pool.search();
  const Devices design = search.with_exchanges(objective, patterns.devices);
  const Pool chosen(pool.study, pool.rows, design);
  ExplainedVariance empty(chosen, nugget);
  Ranking ranking = rank_devices(empty, design, search.n_leading(design, patterns.devices));
  credit_patterns(patterns, ranking);
  return ranking;
}

/// `second_moments` over the rows of all the parts.
Matrix pooled_moments(std::span<const Matrix> parts, const Context& context) {
  Matrix products(parts[0].cols(), parts[0].cols());
  Index n_rows = 0;
  for (const Matrix& part : parts) {
    multiply(context, transpose(part), part, products, 1.0, 1.0);
    n_rows += part.rows();
  }
  as_eigen(products) /= double(n_rows);
  return products;
}

std::span<const Split> error_folds(const Study& study) {
  return study.n_rows() < 1000 ? std::span(study.folds) : study.tuning_folds();
}

/// For each of `error_folds`, the model's errors in rows that it was not trained on.
std::vector<Matrix> held_out_errors(const Study& study, const Readings& readings,
                                    const Matrix& scores, const RidgeTrial& trial) {
  const auto folds = error_folds(study);
  std::vector<Matrix> errors(folds.size());
  parallel_for(study.context, std::ssize(folds), [&](Index f) {
    const KernelModel model = fit_ridge(study, readings, folds[f].train, scores, trial);
    errors[f] = model_errors(study, model, readings, folds[f].test, scores);
  });
  return errors;
}

/// Divides each held-out error by the factor that its fold's decoder would put on that row's
/// deviations.
void discount_unusual(const Study& study, const Readings& readings, double ridge,
                      std::span<Matrix> errors) {
  const auto folds = error_folds(study);
  parallel_for(study.context, std::ssize(folds), [&](Index f) {
    const Readings trained{take_rows(readings.values, folds[f].train), readings.noise};
    const Imputer imputer = ridge_inputs(trained, ridge).imputer;
    const std::vector<Index> tested = readings.prefer_whole(folds[f].test);
    for (Index i = 0; i < errors[f].rows(); ++i) {
      const Index row = tested[i % std::ssize(tested)];
      as_vector(errors[f].row(i)) /= imputer.widening(readings.values.row(row));
    }
  });
}

Matrix error_covariance(const Study& study, std::span<const Matrix> errors) {
  Matrix covariance = pooled_moments(errors, study.context);
  // Only the last block of a series lies beyond the training rows, as the future will.
  const Matrix last = second_moments(errors.back(), study.context);
  const double drift = as_eigen(last).trace() / as_eigen(covariance).trace();
  if (study.examples.time_ordered && drift > 1) {
    as_eigen(covariance) = (as_eigen(last) + drift * as_eigen(covariance)) / 2;
  }
  return covariance;
}

/// Where a kernel does far better than a line, the nugget that was tuned for a line says little.
/// Each nugget then gives a design, and the kernel's own errors choose among them.
Ranking best_for_kernel(const Pool& pool, const Matrix& scores, const RidgeTrial& trial) {
  std::vector<Ranking> rankings(value_nuggets.size());
  std::vector<double> merits(value_nuggets.size());
  parallel_for(pool.study.context, std::ssize(merits), [&](Index n) {
    rankings[n] = rank_for_values(pool, value_nuggets[n], {});
    const auto errors =
        held_out_errors(pool.study, pool.study.readings(rankings[n].devices), scores, trial);
    merits[n] = -as_eigen(error_covariance(pool.study, errors).view()).trace();
  });
  return rankings[argmax(merits)];
}

/// A design for each pool, and how those of the folds did.
struct ValueProposal {
  std::vector<Ranking> rankings;
  RidgeTrial trial;
};

/// Repeats the whole search in each fold, so that the held-out rows judge it fairly.
ValueProposal search_for_values(const Study& study, const Matrix& scores, bool with_patterns) {
  const Pools pools = gather_pools(study);
  const Index n_pools = std::ssize(pools);
  report_progress(study.context, "tuning the search", 0.2);
  const double nugget = tune_value_nugget(study, pools, scores);
  const auto propose = [&](const auto& patterns_in) {
    ValueProposal proposal{std::vector<Ranking>(n_pools)};
    std::vector<Readings> readings(n_pools);
    parallel_for(study.context, n_pools, [&](Index i) {
      proposal.rankings[i] = rank_for_values(*pools[i], nugget, patterns_in(i));
      readings[i] = study.readings(proposal.rankings[i].devices);
    });
    proposal.trial = best_ridge(study, readings, scores);
    return proposal;
  };
  report_progress(study.context, "choosing sensors", 0.5);
  ValueProposal linear = propose([](Index) { return Patterns(); });
  if (linear.trial.error < linear.trial.linear_error / 2) {
    linear.rankings.back() = best_for_kernel(*pools.back(), scores, linear.trial);
  }
  const auto patterns_in = [&](Index i) {
    return find_patterns(*pools[i], linear.rankings[i].devices);
  };
  if (!with_patterns || patterns_in(n_pools - 1).devices.empty()) return linear;
  ValueProposal curved = propose(patterns_in);
  return curved.trial.clearly_beats(linear.trial) ? curved : linear;
}

/// Trains on all the rows. The errors of these very sensors in the folds say where the answer is
/// unsure; but the sensors were chosen with those rows, so the trial says by how much.
std::shared_ptr<const InputDecoder> train_value_decoder(const Study& study, const Outputs& outputs,
                                                        const Readings& readings,
                                                        const RidgeTrial& trial) {
  report_progress(study.context, "training the decoder", 0.8);
  KernelModel model =
      fit_ridge(study, readings, index_range(study.n_rows()), outputs.scores, trial);
  std::vector<Matrix> errors = held_out_errors(study, readings, outputs.scores, trial);
  Matrix covariance = error_covariance(study, errors);
  const double error = as_eigen(covariance).trace();
  if (error > 0) as_eigen(covariance) *= std::max(1.0, trial.error / error);
  const double ridge = best_line(study, {&readings, 1}, outputs.scores).ridge;
  discount_unusual(study, readings, ridge, errors);
  const double usual_error = as_eigen(error_covariance(study, errors).view()).trace();
  const double widening = usual_error > 0 ? std::sqrt(std::max(1.0, error / usual_error)) : 1;
  return outputs.decoder(ridge_inputs(readings, ridge), std::move(model), covariance, readings,
                         study.context, widening);
}

void design_for_values(Study& study, const Outputs& outputs, bool at_random, Design& design) {
  const bool is_field = design.question == Question::field;
  const Rules& rules = study.rules;
  study.targets = outputs.leading_scores(rules.expected_count());
  if (needs_reduction(study) || (is_field && rules.reads_everything())) {
    const Reduction reduction(study, is_field ? 32 : 64, is_field ? 0 : 32);
    const RidgeTrial trial = is_field ? best_line(study, reduction.in_folds(), outputs.scores)
                                      : best_ridge(study, reduction.in_folds(), outputs.scores);
    record_everything(study, design);
    design.decoder = reduction.around(
        train_value_decoder(study, outputs, reduction.in_all_rows(), trial), is_field);
  } else if (const Devices fixed = design_without_search(study, at_random); !fixed.empty()) {
    const Readings readings = study.readings(fixed);
    if (rules.reads_everything()) {
      record_everything(study, design);
    } else {
      study.record(outputs.gains_in_order(study, fixed), design);
    }
    design.decoder = train_value_decoder(study, outputs, readings,
                                         best_ridge(study, {&readings, 1}, outputs.scores));
  } else {
    const auto [rankings, trial] = search_for_values(study, outputs.scores, !is_field);
    study.record(outputs.as_shares_of_all(study, rankings.back()), design);
    design.decoder =
        train_value_decoder(study, outputs, study.readings(rankings.back().devices), trial);
  }
}

/// Enough modes for what the sensors can see, in no more than about 200 MB.
Index usual_modes(const Study& study, Index n_outputs) {
  if (study.rules.reads_everything()) return 32;
  const Index count = study.rules.expected_count();
  const Index wanted = std::max(3 * count, std::min<Index>(100, 2'000'000 / study.n_rows()));
  return std::max(count, std::min(wanted, 20'000'000 / n_outputs));
}

}  // namespace
}  // namespace fewsense::sensors

namespace fewsense {

Design design_sensor_regressor(const Examples& examples, const SensorRegressorOptions& options,
                               const Context& context) {
  using namespace sensors;
  Design design =
      begin_design("sensor_regressor", Record::of(options), Question::targets, examples, context);
  require(!examples.targets.empty(), "predicting quantities needs targets for each row");
  check_values(examples.targets, {}, "the table of targets", context, examples.output_names);
  Study study(examples, options, Units::own, context);
  CentredData targets(study.examples.targets, context);
  normalise(targets, Units::own);
  const Index n_modes = std::max<Index>(256, usual_modes(study, targets.cols()));
  const Outputs outputs(targets, leading_modes(targets, n_modes, context), context);
  design_for_values(study, outputs, options.method == SensorRegressorOptions::Method::random,
                    design);
  return design;
}

Design design_sensor_reconstructor(const Examples& examples,
                                   const SensorReconstructorOptions& options,
                                   const Context& context) {
  using namespace sensors;
  using Method = SensorReconstructorOptions::Method;
  Design design =
      begin_design("sensor_reconstructor", Record::of(options), Question::field, examples, context);
  SensorOptions limits = options;
  if (options.method == Method::qr && !limits.n_sensors && !limits.budget)
    limits.n_sensors = options.n_modes;
  Study study(examples, limits, Units::shared, context);
  design.summary.column_means = valid_means(study.data);
  if (options.method == Method::qr && !study.rules.reads_everything()) {
    design_by_qr(study, options.n_modes, design);
    return design;
  }
  const Outputs outputs(
      study.data,
      modes_for_sensors(study, options.n_modes, usual_modes(study, study.data.cols()), 2), context);
  design_for_values(study, outputs, options.method == Method::random, design);
  return design;
}

}  // namespace fewsense
