// Means and covariances of tables (rows x dimensions) that are small enough to hold.
#pragma once

#include <span>
#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/matrix.hpp"

namespace fewsense {

/// Removes each column's mean, and returns the means.
std::vector<double> centre_columns(Matrix& matrix);

/// The mean products of each two columns, which is their covariance if they are centred.
Matrix second_moments(const Matrix& values, const Context& context);

/// Only their lower triangle, on this thread, at half the cost.
Matrix lower_second_moments(const Matrix& values);

/// The lower Cholesky factor, with a ridge just large enough for rounding error.
Matrix factorised(Matrix covariance);

/// The inverse of L Lᵀ.
Matrix inverse_of_factored(const Matrix& lower);

/// The lower Cholesky factor of readings' covariance with independent noise. A reading that repeats
/// others then adds nothing, rather than a ratio of rounding errors.
Matrix factor_with_noise(Matrix covariance, const Matrix& total, double noise_variance);

}  // namespace fewsense
