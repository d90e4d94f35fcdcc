#pragma once

// Mutual information between a source X and readings Y = phi X + Gaussian noise, and its gradients
// (Palomar and Verdú 2006 for the signal, Chen et al. 2012 for the class).

#include <vector>

#include "fewsense/information.hpp"

namespace fewsense {

/// X is drawn from one of a few Gaussians, which is its class.
struct GaussianMixture {
  /// components x columns.
  Matrix means;
  /// One for each component: columns x columns, symmetric and positive semi-definite.
  std::vector<Matrix> covariances;
  /// Each component's prior weight; equal if empty.
  std::vector<double> weights;
};

/// `phi` is readings x columns, and `noise_covariance` is readings x readings and positive
/// definite. Only what depends on the class is simulated, so the result for one Gaussian is exact.
/// `d_dark` is empty.
Information information(const Matrix& phi, const GaussianMixture& source, Target target,
                        const Matrix& noise_covariance, Index n_samples = 100'000,
                        const Context& context = {});

}  // namespace fewsense
