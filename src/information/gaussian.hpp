#pragma once

#include <span>
#include <vector>

#include "fewsense/gaussian_information.hpp"
#include "kernels/random.hpp"

namespace fewsense {

/// A mixture's components, factorised for drawing from them and for telling them apart.
class MixtureDensity {
 public:
  /// The weights must sum to 1. Refuses a covariance that is not positive definite.
  explicit MixtureDensity(GaussianMixture mixture);

  void draw(Random& random, std::span<double> point) const;
  /// points x components: which component each point came from, on this thread. `whitened`
  /// receives L⁻¹ (point - mean) for each component, as dimensions x points.
  Matrix posterior(MatrixView<const double> points, std::vector<Matrix>& whitened) const;
  /// The L of a component's covariance L Lᵀ.
  const Matrix& lower(Index component) const { return mixture_.covariances[component]; }

 private:
  GaussianMixture mixture_;
  std::vector<double> cumulative_weights_;
  std::vector<double> log_peaks_;
};

/// `information` without its checks. The weights must sum to 1.
Information gaussian_gradient(const Matrix& phi, const GaussianMixture& source, Target target,
                              const Matrix& noise_covariance, Index n_samples, Stream stream,
                              const Context& context);

}  // namespace fewsense
