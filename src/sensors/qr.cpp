#include "sensors/qr.hpp"

#include <algorithm>

#include "core/eigen.hpp"
#include "core/parallel.hpp"
#include "sensors/gaussian.hpp"
#include "sensors/outputs.hpp"
#include "sensors/ridge.hpp"
#include "sensors/volume.hpp"

namespace fewsense::sensors {
namespace {

/// The least-squares amounts, of least norm, of some mixtures of the modes (mixtures x modes), as a
/// model of the amounts of all the modes. `sensed` is modes x sensors.
KernelModel least_squares(const Matrix& mixtures, const Matrix& sensed, const Context& context) {
  const Matrix seen = product(context, mixtures, sensed);
  Eigenpairs axes = symmetric_eigen(product(context, seen, transpose(seen)));
  const Matrix back = product(context, axes.vectors, mixtures);
  for (Index m = 0; m < seen.rows(); ++m) {
    as_vector(axes.vectors.row(m)) *=
        axes.values[m] > 1e-13 * axes.values[0] ? 1 / axes.values[m] : 0;
  }
  KernelModel model{.weights = Matrix(sensed.cols() + 1, sensed.rows())};
  multiply(transpose(product(context, axes.vectors, seen)), back,
           model.weights.view().row_range(0, sensed.cols()));
  return model;
}

}  // namespace

void design_by_qr(Study& study, std::optional<Index> n_modes, Design& design) {
  const Rules& rules = study.rules;
  const Context& context = study.context;
  const Index per_device = std::ssize(rules.columns_of(rules.allowed)) / std::ssize(rules.allowed);
  Modes modes = modes_for_sensors(study, n_modes, rules.expected_count() * per_device);
  const Index rank = modes.directions.rows();
  Volume volume(modes.directions, rules, context);
  const Devices devices = Search{rules, rules.allowed, context}.forward(&volume);

  // With few rows, the modes fit them better than they will fit new ones. Further modes then let
  // each fold find its own leading ones, so that its errors are honest.
  if (study.n_rows() < 20 * rank) {
    modes = leading_modes(study.data, std::min(study.n_rows(), 100 + 2 * rank), context);
  }
  const Outputs outputs(study.data, std::move(modes), context);
  const Readings readings = study.readings(devices);
  const Index n_all = outputs.scores.cols();
  Matrix sensed(n_all, readings.values.cols());
  as_eigen(sensed) = as_eigen(outputs.modes.directions)(Eigen::all, rules.columns_of(devices));
  std::vector<Matrix> errors(study.folds.size());
  parallel_for(context, std::ssize(errors), [&](Index f) {
    const Matrix trained = take_rows(outputs.scores, study.folds[f].train);
    const Matrix axes = symmetric_eigen(mean_products({&trained, 1}, context)).vectors;
    const Matrix leading(axes.view().row_range(0, std::min({rank, n_all, trained.rows()})));
    errors[f] = model_errors(study, least_squares(leading, sensed, context), readings,
                             study.folds[f].test, outputs.scores);
  });

  Matrix leading(std::min(rank, n_all), n_all);
  as_eigen(leading).setIdentity();
  const double ridge = tune_ridge(study, {&readings, 1}, outputs.scores, 0).ridge;
  design.decoder =
      outputs.decoder(ridge_inputs(study, readings, ridge), least_squares(leading, sensed, context),
                      mean_products(errors, context), readings, context);
  study.targets = outputs.scores;
  study.record(outputs.gains_in_order(study, devices), design);
}

}  // namespace fewsense::sensors
