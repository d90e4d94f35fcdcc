#include "learning/class_moments.hpp"

#include <algorithm>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "learning/moments.hpp"

namespace fewsense {

ClassScatter::ClassScatter(Matrix cells, std::span<const int> labels, Index n_classes)
    : shares(n_classes), mean(centre_columns(cells)), means(n_classes, cells.cols()) {
  for (const int label : labels) shares[label] += 1;
  for (Index i = 0; i < cells.rows(); ++i) {
    as_vector(means.row(labels[i])) += as_vector(cells.row(i)) / shares[labels[i]];
  }
  for (Index i = 0; i < cells.rows(); ++i) {
    as_vector(cells.row(i)) -= as_vector(means.row(labels[i]));
  }
  as_vector(shares) /= double(cells.rows());
  between = means;
  as_eigen(between).array().colwise() *= as_vector(shares).array().sqrt();
  within = second_moments(cells, {.n_threads = 1});
}

Matrix ClassScatter::shrunk(double shrinkage) const {
  Matrix covariance = within;
  for (Index j = 0; j < within.rows(); ++j) {
    const double total = within(j, j) + as_eigen(between).col(j).squaredNorm();
    covariance(j, j) += total > 1e-24 ? shrinkage * within(j, j) + 1e-9 * total : 1;
  }
  return covariance;
}

Matrix ClassScatter::fisher_directions(Matrix covariance, Index count) const {
  const Matrix factor = factorised(std::move(covariance));
  Matrix whitened = between.transposed();
  solve_lower(factor, whitened);
  Matrix gram(whitened.rows(), whitened.rows());
  multiply(whitened, transpose(whitened), gram);
  const Matrix axes = symmetric_eigen(std::move(gram)).vectors;
  Matrix directions = Matrix(axes.view().row_range(0, count)).transposed();
  solve_lower(transpose(factor), directions);
  return directions.transposed();
}

Matrix unit_discriminants(const ClassScatter& scatter) {
  const Index n_present = std::ranges::count_if(scatter.shares, [](double s) { return s > 0; });
  const Index count = std::clamp<Index>(n_present - 1, 1, scatter.means.cols());
  Matrix directions = scatter.fisher_directions(scatter.shrunk(0), count);
  for (Index d = 0; d < count; ++d) {
    auto direction = as_vector(directions.row(d));
    direction /=
        direction.dot(as_vector(scatter.means.row(0))) > 0 ? -direction.norm() : direction.norm();
  }
  return directions;
}

Matrix shrink_to_pooled(std::span<Matrix> scatters, std::span<const double> sizes,
                        double borrowed_rows) {
  Matrix pooled(scatters[0].rows(), scatters[0].cols());
  for (const Matrix& scatter : scatters) as_eigen(pooled) += as_eigen(scatter);
  as_eigen(pooled) /= as_vector(sizes).sum();
  for (std::size_t k = 0; k < scatters.size(); ++k) {
    as_eigen(scatters[k]) =
        (as_eigen(scatters[k]) + borrowed_rows * as_eigen(pooled)) / (sizes[k] + borrowed_rows);
  }
  return pooled;
}

// The information is half the log of the ratio of the determinants of the whole covariance and of
// what is left. A Cholesky factor's diagonal splits a determinant in order, and leaving one
// reading out multiplies it by that reading's precision.
Worth gaussian_worth(const Matrix& total, Matrix left, double noise_variance) {
  const Matrix before = factor_with_noise(total, total, noise_variance);
  const Matrix after = factor_with_noise(std::move(left), total, noise_variance);
  const auto log_ratios = [](const Matrix& top, const Matrix& bottom, double power) {
    std::vector<double> logs(top.rows());
    as_vector(logs) =
        power *
        (as_eigen(top).diagonal().array() / as_eigen(bottom).diagonal().array()).log().max(0.0);
    return logs;
  };
  return {log_ratios(before, after, 1),
          log_ratios(inverse_of_factored(after), inverse_of_factored(before), 0.5)};
}

Worth separation_worth(Matrix readings, std::span<const int> labels, Index n_classes,
                       double noise_variance) {
  const ClassScatter scatter(std::move(readings), labels, n_classes);
  Matrix total = scatter.within;
  multiply(transpose(scatter.between), scatter.between, total, 1.0, 1.0);
  return gaussian_worth(total, scatter.within, noise_variance);
}

}  // namespace fewsense
