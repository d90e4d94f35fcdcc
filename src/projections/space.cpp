#include "projections/space.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/require.hpp"
#include "learning/modes.hpp"

namespace fewsense::projections {

Space find_space(const Data& rows, Index least_modes, Index most_modes, double noise,
                 const Context& context) {
  constexpr double least_noise_variance = 1e-8;
  // The weaker modes need not be exact: any basis that nearly spans them serves.
  constexpr int svd_rounds = 2;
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
  space.variances.resize(space.modes.rows());
  as_vector(space.variances) = as_eigen(space.scores).colwise().squaredNorm() / double(rows.rows());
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

Matrix leading_axes(Index count, Index length) {
  Matrix axes(count, length);
  as_eigen(axes).setIdentity();
  return axes;
}

Matrix second_moments(const Matrix& values, const Context& context) {
  Matrix moments(values.cols(), values.cols());
  multiply(context, transpose(values), values, moments, 1 / double(values.rows()));
  return moments;
}

Matrix factorised(Matrix covariance) {
  as_eigen(covariance).diagonal() *= 1 + 1e-10;
  require(cholesky(covariance), "the readings are too large for their covariance to be finite");
  return covariance;
}

Matrix class_means(const Matrix& values, std::span<const int> labels, Index n_classes) {
  Matrix means(n_classes, values.cols());
  std::vector<double> sizes(n_classes);
  for (const int label : labels) sizes[label] += 1;
  for (Index row = 0; row < values.rows(); ++row) {
    as_vector(means.row(labels[row])) += as_vector(values.row(row)) / sizes[labels[row]];
  }
  return means;
}

Matrix within_covariance(const Matrix& values, std::span<const int> labels, Index n_classes,
                         const Context& context) {
  const Matrix means = class_means(values, labels, n_classes);
  Matrix residuals = values;
  for (Index row = 0; row < values.rows(); ++row) {
    as_vector(residuals.row(row)) -= as_vector(means.row(labels[row]));
  }
  return second_moments(residuals, context);
}

Matrix discriminant_projections(const Space& space, std::span<const int> labels, Index n_classes,
                                std::span<const double> noise_variances, Index count,
                                const Context& context) {
  const Index n_modes = space.modes.rows();
  Matrix within = within_covariance(space.scores, labels, n_classes, context);
  as_eigen(within).diagonal() += as_vector(noise_variances);
  const Matrix lower = factorised(std::move(within));
  Matrix means = class_means(space.scores, labels, n_classes).transposed();
  std::vector<double> sizes(n_classes);
  for (const int label : labels) sizes[label] += 1;
  as_eigen(means).array().rowwise() *= as_vector(sizes).array().sqrt().transpose();
  solve_lower(lower, means);
  Matrix directions = symmetric_eigen(product(context, means, transpose(means))).vectors;
  directions = directions.transposed();
  solve_lower(transpose(lower), directions);

  const Index n_fisher = std::min(count, n_classes - 1);
  Matrix projections(count, n_modes);
  as_eigen(projections).topRows(n_fisher) = as_eigen(directions).leftCols(n_fisher).transpose();
  as_eigen(projections).bottomRows(count - n_fisher).setIdentity();
  orthonormalise_rows(projections);
  return projections;
}

Matrix contrast_projections(const Space& space, std::span<const int> labels, Index n_classes,
                            std::span<const double> noise_variances, Index count,
                            const Context& context) {
  // Each class's spread is known only roughly, so few modes are compared.
  const Index size = std::min(space.modes.rows(), std::max<Index>(count, 48));
  const Eigen::ArrayXd variances = as_vector(space.variances).head(size);
  const Eigen::ArrayXd factors =
      (variances + as_vector(noise_variances).head(size).array()).rsqrt();
  std::vector<std::vector<Index>> rows_of(n_classes);
  for (Index row = 0; row < std::ssize(labels); ++row) rows_of[labels[row]].push_back(row);
  Matrix contrast(size, size);
  for (const std::vector<Index>& rows : rows_of) {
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
