#include <cmath>
#include <numeric>

#include "assessment/resampling.hpp"
#include "assessment/scoring.hpp"
#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "design/decoder.hpp"
#include "design/usable.hpp"
#include "fewsense/cascade.hpp"
#include "learning/class_moments.hpp"
#include "learning/modes.hpp"

namespace fewsense {
namespace {

constexpr Index max_pictured_samples = 2000;

void explain_modes(const CentredData& data, const Context& context, Explanation& explanation) {
  constexpr Index n_values = 40;
  constexpr Index n_pictured = 6;
  const Modes modes =
      leading_modes(data, std::min({n_values, data.rows(), data.cols()}), context, 3);
  double total = 0;
  for (Index j = 0; j < data.cols(); ++j) {
    total += data.variance()[j] * (1 - data.missing()[j]) * double(data.rows());
  }
  explanation.singular_values = modes.singular_values;
  double sum = 0;
  for (const double value : modes.singular_values) {
    explanation.explained.push_back(std::min(1.0, (sum += value * value) / total));
  }
  explanation.modes =
      Matrix(modes.directions.view().row_range(0, std::min(n_pictured, modes.directions.rows())));
  for (Index mode = 0; mode < explanation.modes.rows(); ++mode) {
    for (Index j = 0; j < data.cols(); ++j) {
      if (data.missing()[j] == 1) explanation.modes(mode, j) = std::nan("");
    }
  }
}

/// Columns x rows. Each has length 1, unless its column is constant.
Matrix unit_series(const CentredData& data, std::span<const Index> columns,
                   const Context& context) {
  const Matrix cells = data.read_columns(columns, context);
  Matrix series = Matrix::unset(cells.cols(), cells.rows());
  as_eigen(series) = as_eigen(cells).transpose();
  for (Index i = 0; i < series.rows(); ++i) as_vector(series.row(i)).normalize();
  return series;
}

Matrix target_correlations(const Data& readings, const Data& targets, const Context& context) {
  const auto series = [&](const Data& table) {
    return unit_series(CentredData(table, context), index_range(table.cols()), context);
  };
  const Matrix of_targets = series(targets);
  return product(context, series(readings), transpose(of_targets));
}

// Let b be a column's regression on all the sensors, r its residual sum of squares, and P the
// inverse of the sensors' Gram matrix. Sensor k alone explains e = b_k² / P_kk of the column, so
// their squared partial correlation is e / (e + r).
void explain_stand_ins(const CentredData& data, std::span<const Index> sensors,
                       const Context& context, Explanation& explanation) {
  constexpr Index least_spare_rows = 30;
  constexpr double ridge = 1e-9;
  const Index n_sensors = std::ssize(sensors);
  if (n_sensors == 0 || data.rows() < n_sensors + least_spare_rows) return;
  const Matrix series = unit_series(data, sensors, context);
  Matrix factor = lower_gram(context, series);
  Matrix precision(n_sensors, n_sensors);
  for (Index k = 0; k < n_sensors; ++k) {
    factor(k, k) += ridge;
    precision(k, k) = 1;
  }
  if (!cholesky(factor.view())) return;
  solve_cholesky(factor.view(), precision.view());
  const Matrix products = data.combine_rows(series, context);
  const Matrix slopes = product(context, precision, products);
  explanation.stands_in_for.assign(data.cols(), sensors[0]);
  explanation.likeness.assign(data.cols(), 0);
  for (Index j = 0; j < data.cols(); ++j) {
    const double squares = data.variance()[j] * (1 - data.missing()[j]) * double(data.rows());
    double residual = squares;
    double most = 0;
    for (Index k = 0; k < n_sensors; ++k) {
      residual -= slopes(k, j) * products(k, j);
      const double explained = slopes(k, j) * slopes(k, j) / precision(k, k);
      if (explained <= most) continue;
      most = explained;
      explanation.stands_in_for[j] = sensors[k];
    }
    if (squares > 0) explanation.likeness[j] = most / (most + std::max(residual, ridge * squares));
  }
}

/// Centred and standardised; a design of very many readings gives their leading modes instead.
Matrix pictured_features(const Data& readings, bool counted, const Context& context) {
  constexpr Index max_features = 200;
  if (readings.cols() > max_features) {
    const CentredData data(readings, context);
    return data.combine_columns(leading_modes(data, max_features / 4, context, 2).directions,
                                context);
  }
  Matrix cells = read_all(readings);
  // Otherwise a picture of counts shows only how long the documents were, or how bright the light.
  for (Index row = 0; counted && cells.cols() > 1 && row < cells.rows(); ++row) {
    const double total = std::reduce(cells.row(row).begin(), cells.row(row).end());
    for (double& count : cells.row(row)) count = total > 0 ? std::sqrt(count / total) : 0;
  }
  CentredData data(cells, context);
  std::vector<double> scale = data.variance();
  for (double& factor : scale) factor = factor > 0 ? 1 / std::sqrt(factor) : 0;
  data.set_scale(std::move(scale));
  return data.read_columns(index_range(cells.cols()), context);
}

void explain_classes(const Matrix& features, Index n_classes, const Context& context,
                     Explanation& explanation) {
  const std::vector<int>& labels = explanation.labels;
  const Matrix directions = unit_discriminants({features, labels, n_classes});
  const auto axes = directions.view().row_range(0, std::min<Index>(2, directions.rows()));
  Matrix& points = explanation.points = product(context, features, transpose(axes));
  const ClassScatter scatter(points, labels, n_classes);
  const Matrix& within = scatter.within;
  Matrix& centroids = explanation.centroids = scatter.means;
  as_eigen(centroids).rowwise() += as_vector(scatter.mean).transpose();
  for (Index axis = 0; axis < axes.rows; ++axis) {
    const double spread = within(axis, axis) > 1e-20 ? std::sqrt(within(axis, axis)) : 1;
    for (Matrix* placed : {&points, &centroids}) {
      for (Index row = 0; row < placed->rows(); ++row) (*placed)(row, axis) /= spread;
    }
  }
  for (int label = 0; label < n_classes; ++label) {
    if (std::ranges::count(labels, label) == 0)
      std::ranges::fill(centroids.row(label), std::nan(""));
  }
}

}  // namespace

Explanation explain(const Design& design, const Examples& given, const Context& context) {
  std::vector<std::string> notes;
  Examples examples = answered_rows(given, notes, true);
  examples.weights.clear();
  check_full_width(design, examples.rows);
  Explanation explanation;
  const CentredData data(examples.rows, context);
  explain_modes(data, context, explanation);
  explain_stand_ins(data, design.measurements.sensors, context, explanation);
  if (design.question == Question::targets && !examples.targets.empty()) {
    const Matrix readings = design.measure(examples.rows, context);
    explanation.correlations = target_correlations(readings, examples.targets, context);
  }
  const bool masked = design.measurements.kind == Measurements::Kind::masks;
  // Adaptive masks give each sample readings of its own kind.
  if (design.question != Question::label || examples.labels.empty() ||
      (masked && is_cascade(design))) {
    return explanation;
  }

  const auto test_set = TestSet::of_rows(design, examples, nullptr, context);
  const Examples& samples = test_set.samples();
  const std::vector<Index> pictured = fewer_rows(
      {.labels = samples.labels}, index_range(samples.rows.rows()), max_pictured_samples, 0);
  for (const Index row : pictured) explanation.labels.push_back(samples.labels[row]);
  const Matrix sensed =
      is_cascade(design) ? design.measure(samples.rows.select_rows(pictured), context) : Matrix();
  const Data readings = sensed.empty() ? test_set.readings().select_rows(pictured) : Data(sensed);
  const Matrix features = pictured_features(readings, masked, context);
  if (!features.empty()) explain_classes(features, design.n_outputs(), context, explanation);
  return explanation;
}

}  // namespace fewsense
