#include "sensors/value_training.hpp"

#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "pipeline/noise.hpp"
#include "sensors/settings.hpp"
#include "sensors/value_choice.hpp"

namespace fewsense::sensors {
namespace {

std::span<const Split> error_folds(const Problem& problem) {
  return problem.n_rows() < settings.rows_for_every_fold ? problem.validation.folds()
                                                         : problem.validation.tuning_folds();
}

/// For each of `error_folds`, the model's errors in rows that it was not trained on.
std::vector<Matrix> held_out_errors(const Problem& problem, const Readings& readings,
                                    const Matrix& scores, const RidgeTrial& trial) {
  const auto folds = error_folds(problem);
  std::vector<Matrix> errors(folds.size());
  parallel_for(problem.context, std::ssize(folds), [&](Index f) {
    errors[f] = fold_errors(problem, readings, folds[f], scores, trial);
  });
  return errors;
}

Matrix error_covariance(const Problem& problem, std::span<const Matrix> errors) {
  Matrix covariance(errors[0].cols(), errors[0].cols());
  Index n_rows = 0;
  for (const Matrix& part : errors) {
    multiply(problem.context, transpose(part), part, covariance, 1.0, 1.0);
    n_rows += part.rows();
  }
  as_eigen(covariance) /= double(n_rows);
  // Only the last block of a series lies beyond the training rows, as the future will.
  const Matrix last = second_moments(errors.back(), problem.context);
  const double drift = as_eigen(last).trace() / as_eigen(covariance).trace();
  if (problem.examples.time_ordered && drift > 1) {
    as_eigen(covariance) = (as_eigen(last) + drift * as_eigen(covariance)) / 2;
  }
  return covariance;
}

/// Divides each held-out error by the factor that its fold's decoder would put on that row's
/// deviations.
void discount_unusual(const Problem& problem, const Readings& readings, double ridge,
                      std::span<Matrix> errors) {
  const auto folds = error_folds(problem);
  const Stream stream(problem.context.seed, "test noise");
  parallel_for(problem.context, std::ssize(folds), [&](Index f) {
    const Imputer imputer =
        Imputer::fit(readings.as_read(folds[f].train, stream.at(1)), problem.context, ridge);
    const Matrix tested = readings.as_read(readings.prefer_whole(folds[f].test), stream);
    std::vector<double> distances(tested.rows());
    Matrix pulls = tested;
    Matrix workspace = tested;
    imputer.measure(tested, distances, pulls, workspace);
    for (Index i = 0; i < tested.rows(); ++i) {
      as_vector(errors[f].row(i)) /= Distance{distances[i], tested.cols()}.widening();
    }
  });
}

/// How the held-out errors vary with the readings: for each of a few targets, or else for all.
std::optional<Network> noise_model(const Problem& problem, const Outputs& outputs,
                                   const Readings& readings, std::span<const Matrix> errors) {
  std::vector<Index> rows;
  std::vector<double> stacked;
  for (std::size_t f = 0; f < errors.size(); ++f) {
    // With known noise, only the first reading of each row.
    const std::vector<Index> tested = readings.prefer_whole(error_folds(problem)[f].test);
    rows.insert(rows.end(), tested.begin(), tested.end());
    stacked.insert(stacked.end(), errors[f].begin(),
                   errors[f].begin() + std::ssize(tested) * errors[f].cols());
  }
  const Index n = std::min(std::ssize(rows), settings.most_noise_rows);
  rows.resize(n);
  const MatrixView<const double> misses{stacked.data(), n, outputs.scores.cols()};
  Matrix answers = take_rows(outputs.scores, rows);
  as_eigen(answers) += as_eigen(misses);
  Matrix squares(n, 1);
  if (outputs.data.cols() <= settings.most_noise_models) {
    answers = product(problem.context, answers, outputs.modes.directions);
    squares = product(problem.context, misses, outputs.modes.directions);
    as_eigen(squares) = as_eigen(squares).cwiseAbs2();
  } else {
    answers = Matrix(answers.view().block(0, 0, n, 1));
    as_eigen(squares) = as_eigen(misses).rowwise().squaredNorm();
  }
  Matrix inputs = take_rows(readings.values, rows);
  if (readings.ranks) readings.ranks->apply(inputs, inputs);
  return fit_noise(inputs, answers, squares);
}

}  // namespace

double held_out_error(const Problem& problem, const Readings& readings, const Matrix& scores,
                      const RidgeTrial& trial) {
  const Matrix covariance =
      error_covariance(problem, held_out_errors(problem, readings, scores, trial));
  return as_eigen(covariance).trace();
}

Stages train_value_decoder(const Problem& problem, const Outputs& outputs, const Readings& readings,
                           const RidgeTrial& trial, Summary& summary) {
  report_progress(problem.context, "training the decoder", 0.8);
  std::vector<Matrix> errors = held_out_errors(problem, readings, outputs.scores, trial);
  Matrix covariance = error_covariance(problem, errors);
  const double error = as_eigen(covariance).trace();
  if (error > 0) as_eigen(covariance) *= std::max(1.0, trial.loss.mean() / error);

  // Dead readings are completed as a linear model with the best ridge would complete them.
  const double ridge = tune_line(problem, {&readings, 1}, outputs.scores).ridge;
  Stages stages = problem.input_stages(readings, ridge);
  stages.features = stages_in_use(readings);
  const std::vector<Index> rows = index_range(problem.n_rows());
  RadialBasis model = fit_ridge(problem, readings, rows, outputs.scores, trial);
  std::optional<Forest> trees;
  if (trial.forest_share > 0) {
    trees = fit_value_forest(problem, readings, rows, outputs.scores, settings.forest.most_trees);
    trees->factor = trial.forest_share;
    as_eigen(model.weights) *= 1 - trial.forest_share;
    summary.settings["forest_share"] = trial.forest_share;
  }
  outputs.add_model(std::move(model), std::move(trees), covariance, readings, problem, stages);

  discount_unusual(problem, readings, ridge, errors);
  const double usual_error = as_eigen(error_covariance(problem, errors).view()).trace();
  if (usual_error > 0)
    stages.values->held_out_widening = std::sqrt(std::max(1.0, error / usual_error));
  // The model of the noise, and then those of dead readings, get whatever room is left.
  Index room = problem.room.left_by(readings, trial.ranked).bytes -
               layer_bytes(0, stages.values->patterns.size());
  for (const Map& map : stages.models) room -= table_bytes(map);
  std::optional<Network> noise = noise_model(problem, outputs, readings, errors);
  if (const Index bytes = noise ? table_bytes(Map{*noise}) : 0; bytes <= room) {
    stages.values->noise = std::move(noise);
    room -= bytes;
  }
  if (trial.is_curved) add_predictors(problem, readings, trial.sharpness, room, *stages.imputer);

  summary.decoder =
      concat(trial.sharpness > 0 ? "kernel ridge regression" : "ridge regression",
             trial.forest_share > 0 ? " + extra trees" : "", trial.ranked ? " on ranks" : "");
  summary.settings["ridge"] = trial.ridge;
  if (trial.sharpness > 0) summary.settings["sharpness"] = trial.sharpness;
  return stages;
}

}  // namespace fewsense::sensors
