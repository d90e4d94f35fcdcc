#include <cmath>
#include <numeric>

#include "assessment/resampling.hpp"
#include "assessment/scoring.hpp"
#include "core/examples.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "design/decoder.hpp"
#include "fewsense/cascade.hpp"
#include "learning/modes.hpp"

namespace fewsense {
namespace {

constexpr Index max_pictured_samples = 2000;

void explain_modes(const Data& rows, const Context& context, Explanation& explanation) {
  constexpr Index n_values = 40;
  constexpr Index n_pictured = 6;
  const CentredData data(rows, context);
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
  const Index width = features.cols();
  std::vector<double> sizes(n_classes);
  for (const int label : labels) sizes[label] += 1;
  Matrix means(n_classes, width);
  for (Index row = 0; row < features.rows(); ++row) {
    for (Index j = 0; j < width; ++j)
      means(labels[row], j) += features(row, j) / sizes[labels[row]];
  }
  Matrix residuals = features;
  for (Index row = 0; row < features.rows(); ++row) {
    for (Index j = 0; j < width; ++j) residuals(row, j) -= means(labels[row], j);
  }
  Matrix within(width, width);
  multiply(context, transpose(residuals), residuals, within, 1.0 / double(features.rows()));
  double ridge = 1e-9;
  for (Index j = 0; j < width; ++j) ridge += 1e-4 * within(j, j) / double(width);
  for (Index j = 0; j < width; ++j) within(j, j) += ridge;
  if (!cholesky(within)) return;

  // Once the spread within classes is white, the discriminants are the class means' own modes.
  Matrix whitened = means.transposed();
  solve_lower(within, whitened);
  const Eigenpairs between = symmetric_eigen(product(context, whitened, transpose(whitened)));
  const Index n_axes = std::min({Index(2), n_classes - 1, width});
  Matrix axes = Matrix(between.vectors.view().row_range(0, n_axes)).transposed();
  solve_lower(transpose(within), axes);
  explanation.points = product(context, features, axes);
  explanation.centroids = product(context, means, axes);
  for (Index label = 0; label < n_classes; ++label) {
    if (sizes[label] == 0) std::ranges::fill(explanation.centroids.row(label), std::nan(""));
  }
}

}  // namespace

Explanation explain(const Design& design, const Examples& examples, const Context& context) {
  check_shapes(examples);
  require(examples.rows.cols() == design.measurements.n_columns, "the data has ",
          examples.rows.cols(), " columns, but the design was made for ",
          design.measurements.n_columns);
  Explanation explanation;
  explain_modes(examples.rows, context, explanation);
  const bool masked = design.measurements.kind == Measurements::Kind::masks;
  // Adaptive masks give each sample readings of its own kind.
  if (design.question != Question::label || examples.labels.empty() ||
      (masked && is_cascade(design))) {
    return explanation;
  }

  const auto examination = Examination::of_rows(design, examples, nullptr, context);
  const Examples& samples = examination.samples();
  const std::vector<Index> pictured = fewer_rows(
      {.labels = samples.labels}, index_range(samples.rows.rows()), max_pictured_samples, 0);
  for (const Index row : pictured) explanation.labels.push_back(samples.labels[row]);
  const Matrix sensed =
      is_cascade(design) ? design.measure(samples.rows.select_rows(pictured), context) : Matrix();
  const Data readings =
      sensed.empty() ? examination.readings().select_rows(pictured) : Data(sensed);
  const Matrix features = pictured_features(readings, masked, context);
  if (!features.empty()) explain_classes(features, design.n_outputs(), context, explanation);
  return explanation;
}

}  // namespace fewsense
