// Means and covariances of tables (rows x dimensions) that are small enough to hold.
#pragma once

#include <span>
#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/matrix.hpp"

namespace fewsense {

/// Removes each column's mean, and returns the means.
std::vector<double> centre_columns(Matrix& matrix);

/// classes x dimensions. A class without rows has zeros.
Matrix class_means(const Matrix& values, std::span<const int> labels, Index n_classes);

/// Removes from each row its class's mean, and returns `class_means`.
Matrix centre_classes(Matrix& values, std::span<const int> labels, Index n_classes);

/// The mean products of each two columns, which is their covariance if they are centred.
Matrix second_moments(const Matrix& values, const Context& context);

/// Only their lower triangle, on this thread, at half the cost.
Matrix lower_second_moments(const Matrix& values);

/// The lower Cholesky factor, with a ridge just large enough for rounding error.
Matrix factorised(Matrix covariance);

/// The lower Cholesky factor of readings' covariance with independent noise. A reading that repeats
/// others then adds nothing, rather than a ratio of rounding errors.
Matrix factor_with_noise(Matrix covariance, const Matrix& total, double noise_variance);

/// The nats that each Gaussian reading adds to those before it, from their covariance
/// and what is left of it once the answer is known.
std::vector<double> separation_gains(const Matrix& total, Matrix left, double noise_variance);

/// Fisher's directions as `count` rows, the most separating first. The covariance within classes
/// is `within_factor` times its transpose, and that between them is `between`ᵀ `between`.
Matrix separating_directions(const Matrix& within_factor, const Matrix& between, Index count);

}  // namespace fewsense
