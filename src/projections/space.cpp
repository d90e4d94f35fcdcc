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
                 const Context& context) {
  constexpr double least_noise_variance = 1e-8;
  // The weaker modes need not be exact: any basis that nearly spans them serves.
  constexpr int svd_rounds = 1;
  const CentredData data(rows, context);
  Space space{.mean = data.mean(), .unit = std::sqrt(as_vector(data.variance()).mean())};
  require(std::isfinite(space.unit), "the values are too large for their variance to be finite");
  if (space.unit == 0) space.unit = 1;
  space.modes = leading_modes(data, most_modes, context, svd_rounds).directions;
  if (space.modes.rows() < least_modes) {
    Matrix padded = random_projections(least_modes, rows.cols(), Stream(context.seed, "padding"));
    std::ranges::copy(space.modes, padded.begin());
    orthonormalise_rows(padded);
    space.modes = std::move(padded);
  }
  space.scores = data.combine_columns(space.modes, context);
  as_eigen(space.scores) /= space.unit;
  space.covariance = second_moments(space.scores, context);
  space.noise_variance = std::clamp(std::pow(noise / space.unit, 2), least_noise_variance, 1e16);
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
