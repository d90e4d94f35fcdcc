#include "sensors/outputs.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "sensors/gaussian.hpp"
#include "sensors/ridge.hpp"

namespace fewsense::sensors {

Index n_significant(std::span<const double> values, double negligible) {
  Index count = std::ssize(values);
  for (double tail = 0; count > 1 && (tail += values[count - 1]) <= negligible;) --count;
  return count;
}

namespace {

/// The directions, among the modes, along which the model's answers vary: components x modes. Those
/// that are left out add to the covariance of its errors.
Matrix answer_axes(const RadialBasis& model, const Readings& readings, Index most, Matrix& errors,
                   const Context& context) {
  const std::vector<Index> rows = sample_rows(index_range(readings.values.rows()), {},
                                              2000 / readings.copies, Stream(0, "axes"));
  const Matrix answers = outputs_of(model, readings.model_inputs(rows, Stream(0, "axes")));
  const Eigenpairs axes = symmetric_eigen(second_moments(answers, context));
  // A linear model has no more than its readings and its constant, and keeps them all.
  const Index count = std::min(
      most, model.centres.empty() ? std::min(model.weights.rows(), model.weights.cols())
                                  : n_significant(axes.values, 1e-3 * as_eigen(errors).trace()));
  for (Index k = count; k < axes.vectors.rows() && axes.values[k] > 0; ++k) {
    const auto axis = as_vector(axes.vectors.row(k));
    as_eigen(errors).noalias() += axes.values[k] * axis * axis.transpose();
  }
  return Matrix(axes.vectors.view().row_range(0, count));
}

}  // namespace

Outputs::Outputs(const CentredData& data, Modes some_modes, const Context& context)
    : data(data), modes(std::move(some_modes)) {
  if (modes.singular_values.empty()) modes = {{0.0}, Matrix(1, data.cols())};
  scores = mode_scores(data, modes, context);
  mode_variances.resize(scores.cols());
  as_vector(mode_variances) = as_eigen(scores).colwise().squaredNorm() / double(scores.rows());
}

Matrix Outputs::patterns(MatrixView<const double> mixtures, const Context& context) const {
  Matrix found = product(context, mixtures, modes.directions);
  const auto scales = as_vector(data.scale()).array();
  const Eigen::ArrayXd units = (scales > 0).select(scales.inverse(), 0);
  as_eigen(found).array().rowwise() *= units.transpose();
  return found;
}

Matrix Outputs::leading_scores(Index n_sensors) const {
  return Matrix(
      scores.view().block(0, 0, scores.rows(), std::min(scores.cols(), 16 + 2 * n_sensors)));
}

Ranking Outputs::as_shares_of_all(const Problem& problem, Ranking ranking) const {
  const double leading = as_eigen(problem.targets).squaredNorm() / double(problem.n_rows());
  if (leading < variance()) as_vector(ranking.gains) *= leading / variance();
  return ranking;
}

Ranking Outputs::gains_in_order(const Problem& problem, const Devices& devices) const {
  const Pool pool = pool_of(problem, devices);
  ExplainedVariance objective(pool, 1e-9);
  return as_shares_of_all(problem, rank_devices(objective, devices, std::ssize(devices)));
}

double Outputs::variance() const {
  return as_vector(data.variance()).dot(as_vector(data.scale()).cwiseAbs2());
}

void Outputs::add_model(RadialBasis model, std::optional<Forest> trees,
                        const Matrix& error_covariance, const Readings& readings,
                        const Problem& problem, Stages& stages) const {
  const Context& context = problem.context;
  Matrix axes(scores.cols(), scores.cols());
  as_eigen(axes).setIdentity();
  Matrix excess = error_covariance;
  if (!trees)
    axes = answer_axes(model, readings, sizes_in_room(problem, readings, scores).n_components,
                       excess, context);
  model.weights = product(context, model.weights, transpose(axes));
  stages.models = {{std::move(model)}};
  if (trees) stages.models.push_back({std::move(*trees)});
  Values& values = stages.values.emplace(
      Values{patterns(axes, context), data.valid_means(), std::vector<double>(data.cols())});
  // A column's error is that of the modes in it, and the variance that no mode has.
  as_eigen(excess).diagonal() -= as_vector(mode_variances);
  parallel_blocks(context, data.cols(), 512, [&](Index begin, Index end) {
    const auto directions = modes.directions.view().block(0, begin, scores.cols(), end - begin);
    Matrix image(directions.rows, directions.cols);
    multiply(excess, directions, image);
    for (Index j = begin; j < end; ++j) {
      const double unit = data.scale()[j] > 0 ? 1 / data.scale()[j] : 0;
      const auto direction = as_eigen(directions).col(j - begin);
      const double variance =
          data.variance()[j] + unit * unit * direction.dot(as_eigen(image).col(j - begin));
      values.deviations[j] =
          data.missing()[j] < 1 ? std::sqrt(std::max(variance, 1e-12 * data.variance()[j])) : NAN;
    }
  });
}

}  // namespace fewsense::sensors
