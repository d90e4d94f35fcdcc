// Checks the options, chooses a candidate on held-out rows, and fits it to all of them.

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "core/tiles.hpp"
#include "design/measure.hpp"
#include "design/task.hpp"
#include "design/usable.hpp"
#include "fewsense/sensors.hpp"
#include "learning/bad_cells.hpp"
#include "learning/calibration.hpp"
#include "learning/class_moments.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "learning/validation.hpp"
#include "pipeline/noise.hpp"
#include "projections/fitting.hpp"
#include "projections/options.hpp"
#include "projections/settings.hpp"

namespace fewsense {
namespace projections {
namespace {

constexpr Index max_projections = 2048;

void check_options(const ProjectionOptions& options, const Examples& examples, bool classifies) {
  const Index n_columns = examples.rows.cols();
  require(examples.rows.rows() > 1, "the data has 1 sample, but at least 2 are needed");
  require(options.noise >= 0 && std::isfinite(options.noise), "noise is ", options.noise,
          ", but must be a standard deviation: 0 or a positive number");
  const Matrix& given = options.projections;
  if (!given.empty()) {
    require(given.cols() == n_columns, "projections has ", given.cols(),
            " columns, but the data has ", n_columns);
    require(options.n_projections.value_or(given.rows()) == given.rows(), "n_projections is ",
            options.n_projections.value_or(0), ", but projections has ", given.rows(), " rows");
    require(as_eigen(given).allFinite(), "projections holds NaN or infinity, but must be finite");
    require_between("the number of projections", double(given.rows()), 1, max_projections);
    return;
  }
  if (!options.n_projections) return;
  require(*options.n_projections <= n_columns, "n_projections is ", *options.n_projections,
          ", but the data has only ", n_columns, " feature(s)");
  require_between("n_projections", double(*options.n_projections), 1, max_projections);
  require(classifies || options.method != ProjectionMethod::discriminant,
          "method 'discriminant' needs labels, so it serves only a classifier");
}

/// A candidate, and what it made of the held-out rows.
struct Trial {
  Candidate candidate;
  HeldOutLoss loss;
  /// For classes: each row's scores less the log priors, and the factor that calibrates them.
  std::vector<double> scores;
  double calibration = 1;
  /// For signals: each column's summed squared error, and the cells that it is over.
  std::vector<double> squared_errors;
  std::vector<double> n_cells;
};

/// Reads the rows as the noisy instrument would, and adds what the decoder makes of them.
void test_on(const Fitted& fitted, const Space& space, const Data& rows, double noise,
             const Context& context, Trial& trial) {
  const Stages& stages = fitted.stages;
  Matrix readings = weighted_sums(rows, fitted.projections, context);
  fill_spoiled_sums(rows, fitted.projections, space.data.mean(), readings, context);
  Random random(Stream(context.seed, "held-out noise"));
  if (noise > 0) {
    for (double& reading : readings) reading += noise * random.normal();
  }
  const Matrix outputs = model_outputs(stages, readings);
  if (!stages.values) {
    trial.scores.insert(trial.scores.end(), outputs.begin(), outputs.end());
    return;
  }
  trial.squared_errors.resize(rows.cols());
  trial.n_cells.resize(rows.cols());
  Matrix signals =
      Matrix::unset(std::max<Index>(32, TileReader::rows_for(rows.cols())), rows.cols());
  Matrix truth = Matrix::unset(1, rows.cols());
  for (Index row = 0; row < rows.rows(); ++row) {
    const Index place = row % signals.rows();
    if (place == 0) {
      check_cancelled(context);
      const Index n = std::min(signals.rows(), rows.rows() - row);
      stages.values->apply(outputs.view().row_range(row, row + n), signals.view().row_range(0, n));
    }
    rows.read_block(row, 0, truth.view());
    auto squares = as_vector(signals.row(place)).array();
    squares = (squares - as_vector(truth).array()).square();
    double sum = squares.sum();
    if (std::isnan(sum)) {
      as_vector(trial.n_cells).array() -= squares.isNaN().cast<double>();
      sum = (squares = squares.isNaN().select(0, squares)).sum();
    }
    as_vector(trial.squared_errors).array() += squares;
    trial.loss.rows.push_back(sum);
  }
  as_vector(trial.n_cells).array() += double(rows.rows());
}

std::vector<double> log_priors_of(const Examples& examples) {
  return class_log_priors(examples.labels, std::ssize(class_names(examples)));
}

Index training_steps(const Examples& examples, const ProjectionOptions& options) {
  const Index n_classes = std::ssize(class_names(examples));
  const Index least =
      n_classes > 0 ? settings.least_steps_for_classes : settings.least_steps_for_signals;
  const Index steps = std::clamp(examples.rows.rows() / 2, least, settings.most_steps);
  const bool crowded = n_classes > 2 * options.n_projections.value_or(n_classes);
  return crowded ? std::min(3 * steps, settings.most_crowded_steps) : steps;
}

/// Whether the columns that tell the classes apart vary far less than the others, as they may where
/// each has its own units.
bool has_mixed_units(const Examples& examples, const Context& context) {
  const CentredData data(examples.rows, context);
  const Eigen::ArrayXd variances = as_vector(data.variance());
  const Eigen::ArrayXd weights = as_vector(class_relevance(data, examples, context)).cwiseAbs2();
  return (weights * (variances / variances.mean()).min(1.0)).sum() <
         settings.least_telling_variance * weights.sum();
}

Trial choose(const Examples& examples, const Validation& validation,
             const ProjectionOptions& options, Index steps, Index room, const Context& context) {
  const bool classifies = !examples.labels.empty();
  const bool may_standardise = classifies && options.method == ProjectionMethod::automatic &&
                               options.projections.empty() && has_mixed_units(examples, context);
  const std::vector<Candidate> candidates = candidates_for(options, classifies);
  const Index n_candidates = std::ssize(candidates);
  std::vector<Trial> trials(may_standardise ? 3 * n_candidates : n_candidates);
  const auto folds = validation.tuning_folds();
  for (Index f = 0; f < std::ssize(folds); ++f) {
    report_progress(context, "comparing designs", double(f) / double(folds.size()));
    const Examples train = select_rows(examples, folds[f].train);
    for (Index first = 0; first < std::ssize(trials); first += n_candidates) {
      const auto scaling = Scaling(first / n_candidates);
      const Fitter fitter(train, options, scaling, true, room, context);
      parallel_for(context, n_candidates, [&](Index i) {
        Trial& trial = trials[first + i];
        trial.candidate = {candidates[i].start, candidates[i].plan, scaling};
        test_on(fitter.fit(trial.candidate, steps), fitter.space(),
                examples.rows.select_rows(folds[f].test), options.noise, context, trial);
      });
    }
  }
  if (!classifies) return validation.winner(trials);
  const std::vector<Index>& tested = validation.tested_rows();
  const std::vector<int> labels = take_labels(examples.labels, tested, std::ssize(tested));
  const std::vector<double> priors = log_priors_of(examples);
  for (Trial& trial : trials) {
    const MatrixView<double> scores{trial.scores.data(), std::ssize(labels), std::ssize(priors)};
    as_eigen(scores).rowwise() -= as_vector(priors).transpose();
    trial.calibration = calibration_factor(scores, labels, priors);
    trial.loss.rows = cross_entropies(scores, labels, trial.calibration, priors);
  }
  return validation.winner(trials);
}

/// For a linear decoder, as shares of the signal's variance. The readings are in the space's unit.
Worth signal_worth(const Matrix& readings, const Space& space, const Context& context) {
  const Matrix total = second_moments(readings, context);
  const Matrix factor = factor_with_noise(total, total, space.noise_variance);
  Worth worth{std::vector<double>(readings.cols()), std::vector<double>(readings.cols())};
  Matrix explained(readings.cols(), space.modes.rows());
  multiply(context, transpose(readings), space.scores, explained,
           1 / double(readings.rows()) / std::sqrt(double(space.modes.cols())));
  solve_lower(factor, explained);
  as_vector(worth.gains) = as_eigen(explained).rowwise().squaredNorm();
  // Leaving a reading out costs the square of its coefficients over its precision.
  solve_lower(transpose(factor), explained);
  as_vector(worth.losses) = as_eigen(explained).rowwise().squaredNorm().cwiseQuotient(
      as_eigen(inverse_of_factored(factor)).diagonal());
  return worth;
}

/// Adds the stages that check and complete readings, from their values in the space's unit.
void add_guards(Matrix readings, double unit, double noise, const Split* last_of_series,
                const Context& context, Stages& stages) {
  Random random(Stream(context.seed, "imputer noise"));
  for (double& reading : readings) reading += noise / unit * random.normal();
  stages.imputer = Imputer::fit(readings, context);
  if (last_of_series != nullptr) {
    stages.imputer->allow_for_drift(take_rows(readings, last_of_series->train),
                                    take_rows(readings, last_of_series->test), context);
  }
  as_eigen(readings) *= unit;
  as_eigen(readings).rowwise() +=
      as_vector(std::get<Standardiser>(stages.transforms[0].stage).mean).transpose();
  stages.limits = Limits::fit(readings);
}

/// Sets the standard deviations from the held-out errors, and how those vary with the readings.
void set_deviations(const Trial& trial, const Matrix& readings, const Space& space,
                    std::span<const Index> tested, Values& values) {
  for (Index j = 0; j < values.n_outputs(); ++j) {
    // A column that no held-out row had is as unsure as it is variable.
    values.deviations.push_back(std::isnan(values.baseline[j]) ? NAN
                                : trial.n_cells[j] > 0
                                    ? std::sqrt(trial.squared_errors[j] / trial.n_cells[j])
                                    : std::sqrt(space.data.variance()[j]));
  }
  const Matrix inputs = take_rows(readings, tested);
  const Index n = inputs.rows();
  values.noise = fit_noise(inputs, Matrix(inputs.view().block(0, 0, n, 1)),
                           Matrix(MatrixView{trial.loss.rows.data(), n, 1}));
}

void describe(const Trial& trial, const Stages& stages, const ProjectionOptions& options,
              Summary& summary) {
  const Candidate& candidate = trial.candidate;
  if (options.method == ProjectionMethod::automatic && options.projections.empty()) {
    constexpr std::array starts{"principal components", "Fisher's directions", "class contrasts"};
    summary.search =
        concat(candidate.plan.moves_projections ? "trained from " : "",
               starts.at(std::size_t(candidate.start)),
               std::array{"", " of standardised columns", " of columns scaled by relevance"}.at(
                   std::size_t(candidate.scaling)));
  }
  const auto* const network = std::get_if<Network>(&stages.models[0].stage);
  summary.decoder = network != nullptr && network->layers.size() > 1 ? "neural network" : "linear";
  summary.settings = {{"whitening", candidate.plan.whitening}, {"jitter", candidate.plan.jitter}};
  if (stages.probabilities) summary.settings["calibration"] = trial.calibration;
}

/// To read every column is to have a sensor on each.
void read_every_column(const Examples& examples, const ProjectionOptions& options,
                       const Context& context, Design& design) {
  const auto with = [&](auto sensors) {
    sensors.noise = {options.noise};
    sensors.time_ordered = options.time_ordered;
    sensors.max_decoder_bytes = options.max_decoder_bytes;
    return sensors;
  };
  Design whole =
      design.question == Question::label
          ? design_sensor_classifier(examples, with(SensorClassifierOptions()), context)
          : design_sensor_reconstructor(examples, with(SensorReconstructorOptions()), context);
  whole.recipe = design.recipe;
  design = std::move(whole);
}

Design design_projections(std::string_view task, Question question, const Examples& given,
                          const ProjectionOptions& options, Index room, const Context& context) {
  const bool classifies = question == Question::label;
  Examples examples = given;
  Design design = begin_learning(task, Record::of(options), question, examples, context);
  check_options(options, examples, classifies);
  if (!classifies) examples.output_names.clear();
  if (!options.n_projections && options.projections.empty()) {
    read_every_column(examples, options, context, design);
    return design;
  }
  examples = sample_examples(examples, settings.most_rows, context.seed);
  examples = without_bad_cells(examples, context, design.warnings);
  const Validation validation(examples, settings.enough_held_out, context.seed);
  validation.add_warnings(design.warnings);

  const Index steps = training_steps(examples, options);
  const Index trial_steps = classifies ? std::min(steps, settings.most_trial_steps) : steps;
  const Trial trial = choose(examples, validation, options, trial_steps, room, context);
  const Fitter fitter(examples, options, trial.candidate.scaling, trial.candidate.plan.with_network,
                      room, context);
  auto [projections, stages] = fitter.fit(trial.candidate, steps);
  const Space& space = fitter.space();
  const Matrix readings = fitter.readings_of(projections);
  if (classifies) {
    stages.probabilities = {trial.calibration, log_priors_of(examples)};
    as_vector(std::get<Network>(stages.models[0].stage).layers.back().bias) -=
        as_vector(stages.probabilities->log_priors).cast<float>();
    separation_worth(readings, examples.labels, std::ssize(design.output_names),
                     std::pow(options.noise / space.unit, 2) + 1e-30)
        .record(design.summary);
  } else {
    set_deviations(trial, readings, space, validation.tested_rows(), *stages.values);
    signal_worth(readings, space, context).record(design.summary);
  }
  add_guards(readings, space.unit, options.noise,
             examples.time_ordered ? &validation.folds().back() : nullptr, context, stages);
  describe(trial, stages, options, design.summary);
  design.summary.column_means = space.data.valid_means();
  design.measurements.kind = Measurements::Kind::projections;
  design.measurements.projections = std::move(projections);
  design.decoder = std::make_shared<Pipeline>(std::move(stages));
  return design;
}

}  // namespace
}  // namespace projections

Design design_projection_classifier(const Examples& examples, const ProjectionOptions& options,
                                    const Context& context) {
  return with_class_weights(design_within(options.max_decoder_bytes, [&](Index room) {
    return projections::design_projections("projection_classifier", Question::label, examples,
                                           options, room, context);
  }));
}

Design design_projection_reconstructor(const Examples& examples, const ProjectionOptions& options,
                                       const Context& context) {
  return design_within(options.max_decoder_bytes, [&](Index room) {
    return projections::design_projections("projection_reconstructor", Question::field, examples,
                                           options, room, context);
  });
}

}  // namespace fewsense
