#include "learning/moments.hpp"

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/require.hpp"

namespace fewsense {

std::vector<double> centre_columns(Matrix& matrix) {
  std::vector<double> mean(matrix.cols());
  for (Index i = 0; i < matrix.rows(); ++i) as_vector(mean) += as_vector(matrix.row(i));
  as_vector(mean) /= double(matrix.rows());
  for (Index i = 0; i < matrix.rows(); ++i) as_vector(matrix.row(i)) -= as_vector(mean);
  return mean;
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

Matrix centre_classes(Matrix& values, std::span<const int> labels, Index n_classes) {
  Matrix means = class_means(values, labels, n_classes);
  for (Index row = 0; row < values.rows(); ++row) {
    as_vector(values.row(row)) -= as_vector(means.row(labels[row]));
  }
  return means;
}

Matrix second_moments(const Matrix& values, const Context& context) {
  Matrix moments = lower_gram(context, transpose(values));
  auto cells = as_eigen(moments);
  cells /= double(values.rows());
  cells.triangularView<Eigen::StrictlyUpper>() = cells.transpose();
  return moments;
}

Matrix lower_second_moments(const Matrix& values) {
  Matrix moments(values.cols(), values.cols());
  lower_gram(transpose(values), moments);
  as_eigen(moments) /= double(values.rows());
  return moments;
}

Matrix factorised(Matrix covariance) {
  as_eigen(covariance).diagonal() *= 1 + 1e-10;
  require(cholesky(covariance), "the readings are too large for their covariance to be finite");
  return covariance;
}

Matrix factor_with_noise(Matrix covariance, const Matrix& total, double noise_variance) {
  as_eigen(covariance).diagonal().array() +=
      noise_variance + 1e-6 * as_eigen(total).diagonal().array();
  return factorised(std::move(covariance));
}

std::vector<double> separation_gains(const Matrix& total, Matrix left, double noise_variance) {
  const Matrix before = factor_with_noise(total, total, noise_variance);
  const Matrix after = factor_with_noise(std::move(left), total, noise_variance);
  std::vector<double> gains(total.rows());
  as_vector(gains) =
      (as_eigen(before).diagonal().array() / as_eigen(after).diagonal().array()).log().max(0.0);
  return gains;
}

Matrix separating_directions(const Matrix& within_factor, const Matrix& between, Index count) {
  Matrix whitened = between.transposed();
  solve_lower(within_factor, whitened);
  Matrix gram(whitened.rows(), whitened.rows());
  multiply(whitened, transpose(whitened), gram);
  const Matrix axes = symmetric_eigen(std::move(gram)).vectors;
  Matrix directions = Matrix(axes.view().row_range(0, count)).transposed();
  solve_lower(transpose(within_factor), directions);
  return directions.transposed();
}

}  // namespace fewsense
