#include "projections/space.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/linalg.hpp"
#include "core/require.hpp"
#include "learning/modes.hpp"
#include "learning/moments.hpp"

namespace fewsense::projections {

std::vector<double> class_relevance(const CentredData& data, const Examples& examples,
                                    const Context& context) {
  const std::vector<Index> sizes = class_sizes(examples);
  Matrix indicators(std::min<Index>(32, std::ssize(sizes)), data.rows());
  for (Index row = 0; row < data.rows(); ++row) {
    const int label = examples.labels[row];
    if (label < indicators.rows()) indicators(label, row) = 1 / std::sqrt(double(sizes[label]));
  }
  std::vector<double> shares(data.cols());
  as_vector(shares) = as_eigen(data.combine_rows(indicators, context)).colwise().squaredNorm();
  auto cells = as_vector(shares).array();
  cells =
      (cells / (as_vector(data.variance()).array() + 1e-100) - double(indicators.rows())).max(0.0) /
      double(data.rows());
  return shares;
}

Space find_space(const Examples& examples, Index least_modes, Index most_modes, double noise,
                 Scaling scaling, const Context& context) {
  constexpr double least_noise_variance = 1e-8;
  // The weaker modes need not be exact: any basis that nearly spans them serves.
  constexpr int svd_rounds = 1;
  const Data& rows = examples.rows;
  Space space{CentredData(rows, context)};
  CentredData& data = space.data;
  space.unit = std::sqrt(as_vector(data.variance()).mean());
  require(std::isfinite(space.unit), "the values are too large for their variance to be finite");
  if (space.unit == 0) space.unit = 1;
  std::vector<double> scale(rows.cols(), 1 / space.unit);
  for (Index j = 0; scaling != Scaling::shared && j < rows.cols(); ++j) {
    if (data.variance()[j] > 0) scale[j] = 1 / std::sqrt(data.variance()[j] + noise * noise);
  }
  if (scaling == Scaling::by_relevance) {
    Eigen::ArrayXd weights = as_vector(class_relevance(data, examples, context));
    weights += 0.01 * weights.mean() + 1e-100;
    as_vector(scale).array() *= (weights / weights.mean()).sqrt();
  }
  const double noise_variance =
      noise * noise * as_vector(scale).squaredNorm() / double(rows.cols());
  data.set_scale(std::move(scale));
  fill_missing_cells(data, false, context);
  space.modes = leading_modes(data, most_modes, context, svd_rounds).directions;
  if (space.modes.rows() < least_modes) {
    Matrix padded = random_projections(least_modes, rows.cols(), Stream(context.seed, "padding"));
    std::ranges::copy(space.modes, padded.begin());
    orthonormalise_rows(padded);
    space.modes = std::move(padded);
  }
  space.scores = data.combine_columns(space.modes, context);
  space.covariance = second_moments(space.scores, context);
  space.noise_variance = std::clamp(noise_variance, least_noise_variance, 1e16);
  return space;
}

Matrix random_projections(Index count, Index length, Stream stream) {
  Matrix projections(count, length);
  Random random(stream);
  for (double& weight : projections) weight = random.normal();
  orthonormalise_rows(projections);
  return projections;
}

}  // namespace fewsense::projections
