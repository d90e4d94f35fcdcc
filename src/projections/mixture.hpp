#pragma once

// The published method. Its mixtures are of low rank plus diagonal: a full covariance on the
// leading modes, and independent variation outside them, which the projections never read.

#include <span>

#include "fewsense/gaussian_information.hpp"
#include "projections/space.hpp"

namespace fewsense::projections {

/// One Gaussian for each class that has rows.
GaussianMixture class_mixture(const Matrix& scores, std::span<const int> labels, Index n_classes,
                              double least_variance, const Context& context);

/// Expectation-maximisation, from components centred on random rows.
GaussianMixture fit_mixture(const Matrix& scores, Index n_components, double least_variance,
                            const Context& context);

/// Climbs the information from the best of the starts. Projections are orthonormal and stay so. A
/// step that gains nothing on a fixed set of draws is taken back and halved.
Matrix ascend_information(const std::vector<Matrix>& starts, const GaussianMixture& source,
                          Target target, double noise_variance, const Context& context);

}  // namespace fewsense::projections
