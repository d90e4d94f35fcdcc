#include "sensors/value_choice.hpp"

#include "core/eigen.hpp"
#include "core/parallel.hpp"
#include "learning/sampling.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {
namespace {

Matrix ridge_errors(const Problem& problem, const Readings& readings, const Split& fold,
                    const Matrix& quantities, const RidgeTrial& trial) {
  return model_errors(problem, fit_ridge(problem, readings, fold.train, quantities, trial),
                      readings, fold.test, quantities);
}

Matrix forest_errors(const Problem& problem, const Readings& readings, const Split& fold,
                     const Matrix& quantities) {
  const std::vector<Index> tested = readings.prefer_whole(fold.test);
  Matrix errors =
      outputs_of(fit_value_forest(problem, readings, fold.train, quantities, settings.pilot_trees),
                 readings.model_inputs(tested, Stream(problem.context.seed, "test noise")));
  as_eigen(errors) -= as_eigen(take_rows(quantities, tested)).replicate(readings.copies, 1);
  return errors;
}

Matrix blended(Matrix errors, const Matrix& others, double share) {
  as_eigen(errors) += share * (as_eigen(others) - as_eigen(errors));
  return errors;
}

RidgeTrial ridge_or_blend(const Problem& problem, std::span<const Readings> raw,
                          const Matrix& quantities) {
  RidgeTrial trial = best_ridge(problem, raw, quantities);
  if (quantities.cols() > settings.most_forest_targets) return trial;
  const std::vector<Readings> readings = transformed(raw, trial.ranked);
  if (sizes_in_room(problem, readings[0], quantities).forest_bytes == 0) return trial;
  const auto folds = problem.validation.tuning_folds();
  std::vector<Matrix> smooth(folds.size());
  std::vector<Matrix> stepped(folds.size());
  parallel_for(problem.context, std::ssize(folds), [&](Index f) {
    const Readings& own = readings[f % std::ssize(readings)];
    smooth[f] = ridge_errors(problem, own, folds[f], quantities, trial);
    stepped[f] = forest_errors(problem, own, folds[f], quantities);
  });
  std::vector<RidgeTrial> blends;
  for (const double share : settings.forest_shares) {
    std::vector<Matrix> errors(folds.size());
    for (std::size_t f = 0; f < folds.size(); ++f)
      errors[f] = blended(smooth[f], stepped[f], share);
    blends.push_back(trial);
    blends.back().line_loss = std::max(trial.line_loss, trial.loss.mean());
    blends.back().forest_share = share;
    blends.back().loss = loss_of_errors(problem, readings, errors);
  }
  const RidgeTrial blend = problem.validation.winner(blends);
  return is_worth_its_risk(problem, blend, trial) ? blend : trial;
}

}  // namespace

bool ValueChoice::is_nonlinear() const {
  return trial.loss.mean() < (1 - settings.large_gain) * trial.line_loss;
}

ValueChoice best_value_model(const Problem& problem, std::span<const Readings> readings,
                             const Matrix& quantities, bool are_in_order) {
  if (problem.units == Units::shared) return {{}, best_ridge(problem, readings, quantities)};
  ValueChoice choice{{}, ridge_or_blend(problem, readings, quantities)};
  // Spare readings can hide a pattern, but only a search's order would show it.
  const auto best = choice.is_nonlinear() || are_in_order ? ridge_or_blend : best_line;
  choice.in_use = without_spares(problem, readings, are_in_order, choice.trial.loss,
                                 [&](auto fewer) { return best(problem, fewer, quantities).loss; });
  if (choice.in_use.count)
    choice.trial = ridge_or_blend(problem, choice.in_use.in_folds(problem, readings), quantities);
  return choice;
}

Forest fit_value_forest(const Problem& problem, const Readings& readings,
                        std::span<const Index> all_rows, const Matrix& quantities, Index n_trees) {
  const Stream stream(problem.context.seed, "forest");
  const std::vector<Index> rows =
      sample_rows(readings.prefer_whole(all_rows), {}, settings.most_kernel_rows, stream.at(0));
  const Matrix inputs = readings.model_inputs(rows, stream.at(1));
  ForestSettings forest = forest_within(sizes_in_room(problem, readings, quantities).forest_bytes,
                                        settings.forest, layer_bytes(0, quantities.cols()));
  forest.most_trees = n_trees;
  // One reading of each row is enough, and keeps the leaves few.
  return train_forest(inputs.view().row_range(0, std::ssize(rows)),
                      Targets::of_quantities(take_rows(quantities, rows)), forest, stream.at(2),
                      problem.context);
}

Matrix fold_errors(const Problem& problem, const Readings& readings, const Split& fold,
                   const Matrix& quantities, const RidgeTrial& trial) {
  Matrix errors = ridge_errors(problem, readings, fold, quantities, trial);
  if (trial.forest_share == 0) return errors;
  return blended(std::move(errors), forest_errors(problem, readings, fold, quantities),
                 trial.forest_share);
}

}  // namespace fewsense::sensors
