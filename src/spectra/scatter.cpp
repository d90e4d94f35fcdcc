#include "spectra/scatter.hpp"

#include "core/eigen.hpp"
#include "core/linalg.hpp"

namespace fewsense::spectra {

void Scatter::shrink(double share) {
  remainder += share * as_eigen(directions).squaredNorm() / double(directions.cols());
  as_eigen(directions) *= std::sqrt(1 - share);
}

void Scatter::inflate(double variance_factor) {
  as_eigen(directions) *= std::sqrt(variance_factor);
  remainder *= variance_factor;
}

double Scatter::distance(std::span<const double> residual) const {
  double left = as_vector(residual).squaredNorm();
  for (Index k = 0; k < directions.rows(); ++k) {
    const auto direction = as_vector(directions.row(k));
    left -= std::pow(direction.dot(as_vector(residual)), 2) / (direction.squaredNorm() + remainder);
  }
  return std::max(0.0, left) / remainder;
}

Scatter leading_scatter(const Matrix& residuals, Index n_free, Index most_directions,
                        double noise) {
  if (n_free <= 0) return {Matrix(0, residuals.cols())};
  const auto width = double(residuals.cols());
  const bool is_wide = residuals.rows() < residuals.cols();
  const Index size = std::min(residuals.rows(), residuals.cols());
  Matrix gram(size, size);
  lower_gram(is_wide ? Factor<double>(residuals) : transpose(residuals), gram.view());
  as_eigen(gram) /= double(n_free);
  double left = as_eigen(gram).trace() - noise * width;
  const Eigenpairs pairs = symmetric_eigen(std::move(gram));

  // Noise alone reaches the upper edge of Marchenko and Pastur's law.
  const double edge = noise * std::pow(1 + std::sqrt(width / double(n_free)), 2);
  const double least = std::max(edge, 1e-12 * pairs.values[0]);
  Index count = 0;
  while (count < std::min(most_directions, size) && pairs.values[count] > least) ++count;
  Scatter scatter{Matrix(count, residuals.cols())};
  for (Index k = 0; k < count; ++k) {
    auto direction = as_eigen(scatter.directions).row(k);
    if (is_wide) {
      direction = as_eigen(pairs.vectors).row(k).lazyProduct(as_eigen(residuals)).normalized();
    } else {
      direction = as_eigen(pairs.vectors).row(k);
    }
    direction *= std::sqrt(pairs.values[k] - noise);
    left -= pairs.values[k] - noise;
  }
  scatter.remainder = std::max(0.0, left / width);
  return scatter;
}

}  // namespace fewsense::spectra
