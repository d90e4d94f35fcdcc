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
#include "learning/calibration.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "projections/fitting.hpp"
#include "projections/options.hpp"

namespace fewsense {
namespace projections {
namespace {

constexpr Index max_projections = 2048;
/// Training would gain little from more.
constexpr Index enough_rows = 20'000;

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

/// What one candidate made of the held-out rows.
struct HeldOut {
  /// For classes: each row's scores, one after another.
  std::vector<double> scores;
  /// For signals: each column's summed squared error.
  std::vector<double> squared_errors;
};

/// Reads the rows as the noisy instrument would, and adds what the decoder makes of them.
void test_on(const Fitted& fitted, const Data& rows, double noise, const Context& context,
             HeldOut& result) {
  const Index block_rows = std::max<Index>(32, TileReader::rows_for(rows.cols()));
  const Model& model = fitted.model;
  Random random(Stream(context.seed, "held-out noise"));
  const std::vector<Index> numbers = index_range(rows.rows());
  for (Index begin = 0; begin < rows.rows(); begin += block_rows) {
    check_cancelled(context);
    const Data block = rows.select_rows(
        std::span(numbers).subspan(begin, std::min(block_rows, rows.rows() - begin)));
    Matrix readings = fitted.projections.empty()
                          ? read_all(block)
                          : weighted_sums(block, fitted.projections, context);
    as_eigen(readings).rowwise() -= as_vector(model.centre).transpose();
    if (noise > 0) {
      for (double& reading : readings) reading += noise * random.normal();
    }
    Matrix outputs = model.apply(readings);
    if (model.signal) {
      as_eigen(outputs) -= as_eigen(read_all(block));
      result.squared_errors.resize(outputs.cols());
      as_vector(result.squared_errors) += as_eigen(outputs).colwise().squaredNorm().transpose();
    } else {
      result.scores.insert(result.scores.end(), outputs.begin(), outputs.end());
    }
  }
}

std::vector<double> log_priors_of(const Examples& examples) {
  return class_log_priors(examples.labels, std::ssize(class_names(examples)));
}

Index training_steps(const Examples& examples, const ProjectionOptions& options) {
  const Index n_classes = std::ssize(class_names(examples));
  const Index steps = std::clamp<Index>(examples.rows.rows() / 2, n_classes > 0 ? 400 : 100, 2000);
  // Many classes in few dimensions are slow to untangle.
  const bool crowded = n_classes > 2 * options.n_projections.value_or(n_classes);
  return crowded ? std::min<Index>(3 * steps, 3000) : steps;
}

struct Choice {
  Candidate candidate;
  /// For classes, the factor on what the scores add to the log priors.
  double calibration = 1;
  /// For signals. Empty if no row could be held out.
  std::vector<double> deviations;
};

Choice choose(const Examples& examples, const ProjectionOptions& options, Index steps,
              const Context& context) {
  constexpr Index enough_held_out = 200;
  const bool classifies = !examples.labels.empty();
  const std::vector<Candidate> candidates = candidates_for(options, classifies);
  std::vector<HeldOut> results(candidates.size());
  std::vector<int> labels;
  Index n_held_out = 0;
  const int n_folds = examples.rows.rows() < 100 ? 3 : 5;
  for (const Split& fold : last_folds(examples, n_folds, enough_held_out, context.seed)) {
    const Examples train = select_rows(examples, fold.train);
    const Examples test = select_rows(examples, fold.test);
    const Fitter fitter(train, options, context);
    report_progress(context, "comparing designs", double(n_held_out) / enough_held_out);
    parallel_for(context, std::ssize(candidates), [&](Index i) {
      test_on(fitter.fit(candidates[i], steps), test.rows, options.noise, context, results[i]);
    });
    labels.insert(labels.end(), test.labels.begin(), test.labels.end());
    n_held_out += test.rows.rows();
  }
  if (n_held_out == 0) return {candidates.front()};

  std::vector<Choice> choices;
  std::vector<double> merits;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    Choice& choice = choices.emplace_back(Choice{candidates[i], 1, results[i].squared_errors});
    if (classifies) {
      const std::vector<double> priors = log_priors_of(examples);
      const MatrixView<double> scores{results[i].scores.data(), n_held_out, std::ssize(priors)};
      as_eigen(scores).rowwise() -= as_vector(priors).transpose();
      choice.calibration = calibration_factor(scores, labels, priors);
      merits.push_back(-cross_entropy(scores, labels, choice.calibration, priors));
    } else {
      merits.push_back(-as_vector(choice.deviations).sum());
      for (double& value : choice.deviations) value = std::sqrt(value / double(n_held_out));
    }
  }
  return choices[argmax(merits)];
}

/// What each of the readings, which are in the space's unit, adds to those before.
std::vector<double> gains_of(Matrix readings, const Space& space, const Examples& examples,
                             const Context& context) {
  const Matrix total = second_moments(readings, context);
  if (!examples.labels.empty()) {
    centre_classes(readings, examples.labels, std::ssize(class_names(examples)));
    return separation_gains(total, second_moments(readings, context), space.noise_variance);
  }
  std::vector<double> gains(readings.cols());
  Matrix explained(readings.cols(), space.modes.rows());
  multiply(context, transpose(readings), space.scores, explained, 1 / double(readings.rows()));
  solve_lower(factor_with_noise(total, total, space.noise_variance), explained);
  as_vector(gains) = as_eigen(explained).rowwise().squaredNorm() / double(space.modes.cols());
  return gains;
}

/// The model of the readings for when some are dead, from their values in the space's unit.
Imputer imputer_of(Matrix readings, const Space& space, const Context& context) {
  Random random(Stream(context.seed, "imputer noise"));
  const double noise = std::sqrt(space.noise_variance);
  for (double& reading : readings) reading = space.unit * (reading + noise * random.normal());
  return Imputer::fit(readings, context);
}

Design design_projections(std::string_view task, Question question, const Examples& given,
                          const ProjectionOptions& options, const Context& context) {
  const bool classifies = question == Question::label;
  Design design = begin_design(task, Record::of(options), question, given, context);
  check_options(options, given, classifies);
  check_values(given.rows, {}, "the data", context, given.column_names);
  Examples examples = given;
  if (!classifies) examples = {.rows = given.rows, .groups = given.groups};
  examples = sample_examples(examples, enough_rows, context.seed);
  examples.time_ordered = given.time_ordered || options.time_ordered;

  const Index steps = training_steps(examples, options);
  Choice choice = choose(examples, options, steps, context);
  const Fitter fitter(examples, options, context);
  auto [projections, model] = fitter.fit(choice.candidate, steps);
  const Space& space = fitter.space();
  if (classifies) {
    model.log_priors = log_priors_of(examples);
    model.network->scale_outputs(choice.calibration);
    as_vector(model.network->layers.back().bias) +=
        ((1 - choice.calibration) * as_vector(model.log_priors)).cast<float>();
  } else {
    if (choice.deviations.empty()) {
      choice.deviations.assign(space.mean.size(), space.unit);
      design.warnings.emplace_back(
          "no rows could be held out, so the standard deviations are only the data's own spread");
    }
    model.signal->deviations = std::move(choice.deviations);
    design.summary.column_means = space.mean;
  }
  if (!projections.empty()) {
    Matrix readings = fitter.readings_of(projections);
    design.summary.gains = gains_of(readings, space, examples, context);
    model.imputer = imputer_of(std::move(readings), space, context);
    design.measurements.kind = Measurements::Kind::projections;
    design.measurements.projections = std::move(projections);
  }
  design.decoder = make_decoder(std::move(model));
  return design;
}

}  // namespace
}  // namespace projections

Design design_projection_classifier(const Examples& examples, const ProjectionOptions& options,
                                    const Context& context) {
  return projections::design_projections("projection_classifier", Question::label, examples,
                                         options, context);
}

Design design_projection_reconstructor(const Examples& examples, const ProjectionOptions& options,
                                       const Context& context) {
  return projections::design_projections("projection_reconstructor", Question::field, examples,
                                         options, context);
}

}  // namespace fewsense
