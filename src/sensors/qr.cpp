#include "sensors/qr.hpp"

#include <algorithm>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "sensors/gaussian.hpp"
#include "sensors/outputs.hpp"
#include "sensors/ridge.hpp"
#include "sensors/volume.hpp"

namespace fewsense::sensors {
namespace {

/// The least-squares amounts, of least norm, of some mixtures of the modes (mixtures x modes), as a
/// model of the amounts of all the modes. `sensed` is modes x sensors.
RadialBasis least_squares(const Matrix& mixtures, const Matrix& sensed, const Context& context) {
  const Matrix seen = product(context, mixtures, sensed);
  Eigenpairs axes = symmetric_eigen(product(context, seen, transpose(seen)));
  const Matrix back = product(context, axes.vectors, mixtures);
  for (Index m = 0; m < seen.rows(); ++m) {
    as_vector(axes.vectors.row(m)) *=
        axes.values[m] > 1e-13 * axes.values[0] ? 1 / axes.values[m] : 0;
  }
  RadialBasis model{.weights = Matrix(sensed.cols() + 1, sensed.rows())};
  multiply(transpose(product(context, axes.vectors, seen)), back,
           model.weights.view().row_range(0, sensed.cols()));
  return model;
}

/// The design from some mixtures of the outputs' modes, and its errors in any rows.
class PivotDesign {
 public:
  PivotDesign(const Problem& problem, const Outputs& outputs, const Matrix& mixtures,
              const Devices& devices)
      : readings(problem.readings(devices)), problem_(problem), outputs_(outputs) {
    Matrix sensed(outputs.scores.cols(), readings.values.cols());
    as_eigen(sensed) =
        as_eigen(outputs.modes.directions)(Eigen::all, problem.rules.columns_of(devices));
    model = least_squares(mixtures, sensed, problem.context);
  }

  Matrix error_covariance(std::span<const Index> rows) const {
    const Matrix errors = model_errors(problem_, model, readings, rows, outputs_.scores);
    return second_moments(errors, problem_.context);
  }

  Readings readings;
  RadialBasis model;

 private:
  const Problem& problem_;
  const Outputs& outputs_;
};

Devices pivots(const Problem& problem, const Matrix& modes) {
  Volume volume(modes, problem.rules, problem.context);
  return Search{problem.rules, problem.rules.allowed, problem.context}.forward(&volume);
}

/// How much worse the method does on new rows than on its own, found by repeating it in each fold.
Matrix optimism(const Problem& problem, const Outputs& outputs, Index rank) {
  const auto folds = problem.validation.tuning_folds();
  std::vector<Matrix> held_out(folds.size());
  std::vector<double> own(folds.size());
  parallel_for(problem.context, std::ssize(folds), [&](Index f) {
    const Matrix trained = take_rows(outputs.scores, folds[f].train);
    const Matrix axes = symmetric_eigen(second_moments(trained, problem.context)).vectors;
    const Matrix leading(axes.view().row_range(0, std::min({rank, axes.rows(), trained.rows()})));
    const PivotDesign design(
        problem, outputs, leading,
        pivots(problem, product(problem.context, leading, outputs.modes.directions)));
    held_out[f] = design.error_covariance(folds[f].test);
    own[f] = as_eigen(design.error_covariance(folds[f].train)).trace();
  });
  for (std::size_t f = 1; f < folds.size(); ++f) as_eigen(held_out[0]) += as_eigen(held_out[f]);
  const double share = 1 - as_vector(own).sum() / (as_eigen(held_out[0]).trace() + 1e-100);
  as_eigen(held_out[0]) *= std::max(0.0, share) / double(folds.size());
  return std::move(held_out[0]);
}

}  // namespace

void design_by_qr(Problem& problem, std::optional<Index> n_modes, Design& design) {
  const Rules& rules = problem.rules;
  const Context& context = problem.context;
  const Index per_device = std::ssize(rules.columns_of(rules.allowed)) / std::ssize(rules.allowed);
  Modes modes = modes_for_sensors(problem.data, n_modes, rules.expected_count() * per_device,
                                  problem.context);
  const Index rank = modes.directions.rows();
  const Devices devices = pivots(problem, modes.directions);

  // With few rows, the modes fit them better than they will fit new ones. Further modes then let
  // each fold find its own leading ones.
  const bool few_rows = problem.n_rows() < 20 * rank;
  if (few_rows)
    modes = leading_modes(problem.data, std::min(problem.n_rows(), 100 + 2 * rank), context);
  const Outputs outputs(problem.data, std::move(modes), context);
  Matrix leading(std::min(rank, outputs.scores.cols()), outputs.scores.cols());
  as_eigen(leading).setIdentity();
  const PivotDesign chosen(problem, outputs, leading, devices);
  Matrix covariance = chosen.error_covariance(index_range(problem.n_rows()));
  if (few_rows) as_eigen(covariance) += as_eigen(optimism(problem, outputs, rank));

  Stages stages = problem.input_stages(
      chosen.readings, tune_line(problem, {&chosen.readings, 1}, outputs.scores).ridge);
  outputs.add_model(chosen.model, {}, covariance, chosen.readings, problem, stages);
  problem.targets = outputs.scores;
  problem.record(outputs.gains_in_order(problem, devices), design);
  design.summary.search = "QR pivots";
  design.summary.decoder = "least squares on the modes";
  design.summary.settings["n_modes"] = double(rank);
  problem.set_decoder(std::move(stages), chosen.readings, outputs.variance(), design);
}

}  // namespace fewsense::sensors
