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

/// The covariance of the rows about their class's mean.
Matrix within_covariance(Matrix values, std::span<const int> labels, Index n_classes,
                         const Context& context);

/// The lower Cholesky factor, with a ridge just large enough for rounding error.
Matrix factorised(Matrix covariance);

/// Fisher's directions as `count` rows, the most separating first. The covariance within classes
/// is `within_factor` times its transpose, and that between them is `between`ᵀ `between`.
Matrix separating_directions(const Matrix& within_factor, const Matrix& between, Index count);

}  // namespace fewsense
