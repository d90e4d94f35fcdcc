#include "projections/starts.hpp"

#include <algorithm>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "learning/class_moments.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"

namespace fewsense::projections {

Matrix leading_axes(Index count, Index length) {
  Matrix axes(count, length);
  as_eigen(axes).setIdentity();
  return axes;
}

Matrix discriminant_projections(const Space& space, std::span<const int> labels, Index n_classes,
                                std::span<const double> noise_variances, Index count) {
  const Index n_modes = space.modes.rows();
  const ClassScatter scatter(space.scores, labels, n_classes);
  Matrix within = scatter.within;
  as_eigen(within).diagonal() += as_vector(noise_variances);
  const Index n_fisher = std::min(count, n_classes - 1);
  Matrix projections(count, n_modes);
  std::ranges::copy(scatter.fisher_directions(std::move(within), n_fisher), projections.begin());
  as_eigen(projections).bottomRows(count - n_fisher).setIdentity();
  orthonormalise_rows(projections);
  return projections;
}

Matrix contrast_projections(const Space& space, std::span<const int> labels, Index n_classes,
                            std::span<const double> noise_variances, Index count,
                            const Context& context) {
  // Each class's spread is known only roughly, so few modes are compared.
  const Index size = std::min(space.modes.rows(), std::max<Index>(count, 48));
  const Eigen::ArrayXd variances = as_eigen(space.covariance).diagonal().head(size);
  const Eigen::ArrayXd factors =
      (variances + as_vector(noise_variances).head(size).array()).rsqrt();

  Matrix contrast(size, size);
  for (const std::vector<Index>& rows : rows_by_class(labels, n_classes)) {
    if (rows.empty()) continue;
    Matrix whitened(std::ssize(rows), size);
    Data(space.scores).select_rows(rows).read_block(0, 0, whitened.view());
    as_eigen(whitened).array().rowwise() *= factors.transpose();
    Matrix excess = second_moments(whitened, context);
    as_eigen(excess).diagonal().array() -= variances * factors.square();
    multiply(excess, excess, contrast, double(rows.size()), 1.0);
    Matrix mean(1, size);
    as_eigen(mean) = as_eigen(whitened).colwise().mean();
    multiply(transpose(mean), mean, contrast, 2 * double(rows.size()), 1.0);
  }
  const Matrix directions = symmetric_eigen(std::move(contrast)).vectors;
  Matrix projections(count, space.modes.rows());
  as_eigen(projections).leftCols(size) =
      as_eigen(directions).topRows(count).array().rowwise() * factors.transpose();
  orthonormalise_rows(projections);
  return projections;
}

}  // namespace fewsense::projections
