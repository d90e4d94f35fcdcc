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

Matrix inverse_of_factored(const Matrix& lower) {
  Matrix inverse(lower.rows(), lower.rows());
  as_eigen(inverse).setIdentity();
  solve_cholesky(lower, inverse);
  return inverse;
}

Matrix factor_with_noise(Matrix covariance, const Matrix& total, double noise_variance) {
  as_eigen(covariance).diagonal().array() +=
      noise_variance + 1e-6 * as_eigen(total).diagonal().array();
  return factorised(std::move(covariance));
}

}  // namespace fewsense
