#include "sensors/outputs.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "sensors/gaussian.hpp"

namespace fewsense::sensors {
namespace {

/// The fewest leading values whose tail sums to no more than `negligible`, and at least one.
Index n_significant(std::span<const double> values, double negligible) {
  Index count = std::ssize(values);
  for (double tail = 0; count > 1 && (tail += values[count - 1]) <= negligible;) --count;
  return count;
}

/// The directions, among the modes, along which the model's answers vary: components x modes.
Matrix answer_axes(const KernelModel& model, const Readings& readings, double error,
                   const Context& context) {
  const std::vector<Index> rows =
      sample_rows(index_range(readings.values.rows()), {}, 2000, Stream(0, "axes"));
  const Matrix answers =
      product(context, model.features(take_rows(readings.values, rows)), model.weights);
  const Eigenpairs axes = symmetric_eigen(second_moments(answers, context));
  // A linear model has no more than its readings and its constant, and keeps them all.
  const Index count = model.centres.empty() ? std::min(model.weights.rows(), model.weights.cols())
                                            : n_significant(axes.values, 1e-3 * error);
  return Matrix(axes.vectors.view().row_range(0, count));
}

}  // namespace

Outputs::Outputs(const CentredData& data, Modes some_modes, const Context& context)
    : data(data), modes(std::move(some_modes)) {
  if (modes.singular_values.empty()) modes = {{0.0}, Matrix(1, data.cols())};
  scores = mode_scores(data, modes, context);
}

Matrix Outputs::leading_scores(Index n_sensors) const {
  return Matrix(
      scores.view().block(0, 0, scores.rows(), std::min(scores.cols(), 16 + 2 * n_sensors)));
}

Ranking Outputs::as_shares_of_all(const Study& study, Ranking ranking) const {
  const double all = as_vector(data.variance()).dot(as_vector(data.scale()).cwiseAbs2());
  const double leading = as_eigen(study.targets).squaredNorm() / double(study.n_rows());
  if (leading < all) as_vector(ranking.gains) *= leading / all;
  return ranking;
}

Ranking Outputs::gains_in_order(const Study& study, const Devices& devices) const {
  const Pool pool = pool_of(study, devices);
  ExplainedVariance objective(pool, 1e-9);
  return as_shares_of_all(study, rank_devices(objective, devices, std::ssize(devices)));
}

std::shared_ptr<const InputDecoder> Outputs::decoder(Inputs inputs, KernelModel model,
                                                     const Matrix& error_covariance,
                                                     const Readings& readings,
                                                     const Context& context,
                                                     double held_out_widening) const {
  auto decoder = std::make_shared<ValueDecoder>();
  decoder->held_out_widening = held_out_widening;
  const Matrix axes = answer_axes(model, readings, as_eigen(error_covariance).trace(), context);
  model.weights = product(context, model.weights, transpose(axes));
  decoder->inputs = std::move(inputs);
  decoder->model = std::move(model);
  decoder->patterns = Matrix(axes.rows(), data.cols());
  const std::vector<double> means = valid_means(data);
  decoder->baseline = Matrix(MatrixView{means.data(), 1, data.cols()});
  decoder->deviation = Matrix(1, data.cols());
  // A column's error is that of the modes in it, and the variance that no mode has.
  Matrix excess = error_covariance;
  as_eigen(excess).diagonal() -= as_eigen(scores).colwise().squaredNorm() / double(scores.rows());
  parallel_blocks(context, data.cols(), 512, [&](Index begin, Index end) {
    const auto directions = modes.directions.view().block(0, begin, scores.cols(), end - begin);
    const auto patterns = decoder->patterns.view().block(0, begin, axes.rows(), end - begin);
    multiply(axes, directions, patterns);
    Matrix image(directions.rows, directions.cols);
    multiply(excess, directions, image);
    for (Index j = begin; j < end; ++j) {
      const double unit = data.scale()[j] > 0 ? 1 / data.scale()[j] : 0;
      const auto direction = as_eigen(directions).col(j - begin);
      const double variance =
          data.variance()[j] + unit * unit * direction.dot(as_eigen(image).col(j - begin));
      as_eigen(patterns).col(j - begin) *= unit;
      decoder->deviation(0, j) =
          data.missing()[j] < 1 ? std::sqrt(std::max(variance, 1e-12 * data.variance()[j])) : NAN;
    }
  });
  return decoder;
}

std::vector<double> valid_means(const CentredData& data) {
  std::vector<double> means(data.cols());
  for (Index j = 0; j < data.cols(); ++j) means[j] = data.missing()[j] < 1 ? data.mean()[j] : NAN;
  return means;
}

}  // namespace fewsense::sensors
