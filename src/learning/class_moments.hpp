// Means and covariances of classes, and what they say of how far apart the classes lie.
#pragma once

#include <span>
#include <vector>

#include "fewsense/summary.hpp"

namespace fewsense {

/// A table's variation between its classes and within them.
struct ClassScatter {
  ClassScatter(Matrix cells, std::span<const int> labels, Index n_classes);

  /// The covariance within classes, with this share of each variance added, and made definite.
  Matrix shrunk(double shrinkage) const;
  /// Up to `count` of Fisher's directions as rows, the most separating first, if the covariance
  /// within classes is `covariance`.
  Matrix fisher_directions(Matrix covariance, Index count) const;

  /// Each class's share of the rows.
  std::vector<double> shares;
  std::vector<double> mean;
  /// classes x columns, about `mean`. A class without rows has zeros.
  Matrix means;
  /// The covariance between classes is betweenᵀ between.
  Matrix between;
  Matrix within;
};

/// All of Fisher's directions as rows of unit length, with the first class's mean on the negative
/// side of each.
Matrix unit_discriminants(const ClassScatter& scatter);

/// Turns each group's sum of squares and products, from so many rows, into its covariance. A few
/// rows cannot fix one, so each group borrows `borrowed_rows` of the pooled one, which is returned.
Matrix shrink_to_pooled(std::span<Matrix> scatters, std::span<const double> sizes,
                        double borrowed_rows);

/// What Gaussian readings with independent noise tell of the answer, in nats.
struct Worth {
  /// What each adds to those before it, and what is lost without it alone.
  std::vector<double> gains;
  std::vector<double> losses;

  void record(Summary& summary) const {
    summary.gains = gains;
    summary.losses = losses;
  }
};

/// From their covariance, and what is left of it once the answer is known.
Worth gaussian_worth(const Matrix& total, Matrix left, double noise_variance);

Worth separation_worth(Matrix readings, std::span<const int> labels, Index n_classes,
                       double noise_variance);

}  // namespace fewsense
