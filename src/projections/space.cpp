#include "projections/space.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/require.hpp"
#include "learning/modes.hpp"
#include "learning/moments.hpp"

namespace fewsense::projections {

Space find_space(const Data& rows, Index least_modes, Index most_modes, double noise,
                 bool standardise, const Context& context) {
  constexpr double least_noise_variance = 1e-8;
  // The weaker modes need not be exact: any basis that nearly spans them serves.
  constexpr int svd_rounds = 1;
  Space space{CentredData(rows, context)};
  CentredData& data = space.data;
  space.unit = std::sqrt(as_vector(data.variance()).mean());
  require(std::isfinite(space.unit), "the values are too large for their variance to be finite");
  if (space.unit == 0) space.unit = 1;
  std::vector<double> scale(rows.cols(), 1 / space.unit);
  for (Index j = 0; standardise && j < rows.cols(); ++j) {
    if (data.variance()[j] > 0) scale[j] = 1 / std::sqrt(data.variance()[j] + noise * noise);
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
