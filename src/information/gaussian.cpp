// Given the class k, the readings have the covariance S_k = Φ Σ_k Φᵀ + N, and E[X | y, k] is
// x_k = μ_k + Σ_k Φᵀ u_k, with u_k = S_k⁻¹ (y - Φ μ_k). Since N⁻¹ Φ x_k = N⁻¹ y - u_k, the
// published gradients can be written without N⁻¹, which keeps them accurate when the noise is
// slight:
//
//   ∇I(C;Y) = E[ Σ_k p(k|y) (ū - u_k) x_kᵀ ],  where ū = Σ_k p(k|y) u_k
//   ∇I(X;Y) = ∇I(C;Y) + Σ_k w_k S_k⁻¹ Φ Σ_k

#include "information/gaussian.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/require.hpp"
#include "information/response_gradient.hpp"
#include "information/weights.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense {
namespace {

double half_log_determinant(const Matrix& lower) {
  return as_eigen(lower).diagonal().array().log().sum();
}

/// For each component, adds Σ p(k|y) (ū - u_k) [u_kᵀ 1] over the draws to its block of rows.
void add_gaussian_draws(const MixtureDensity& density, std::span<const double> weights,
                        const Matrix& readings, DrawSums& sums) {
  const Index m = readings.cols();
  std::vector<Matrix> pulls;
  const Matrix posterior = density.posterior(readings, pulls);
  Matrix mean_pull(m, readings.rows());
  const Matrix shares = posterior.transposed();
  const auto shares_of = [&](Index k) { return as_eigen(shares).row(k).array(); };
  for (Index k = 0; k < shares.rows(); ++k) {
    solve_lower(transpose(density.lower(k)), pulls[k]);
    as_eigen(mean_pull).array() += as_eigen(pulls[k]).array().rowwise() * shares_of(k);
  }
  Matrix weighted(m, readings.rows());
  for (Index k = 0; k < shares.rows(); ++k) {
    as_eigen(weighted) =
        (as_eigen(mean_pull) - as_eigen(pulls[k])).array().rowwise() * shares_of(k);
    multiply(weighted, transpose(pulls[k]), sums.d_response.view().block(k * m, 0, m, m), 1.0, 1.0);
    as_eigen(sums.d_response).block(k * m, m, m, 1) += as_eigen(weighted).rowwise().sum();
  }
  for (Index draw = 0; draw < posterior.rows(); ++draw) {
    double divergence = 0;
    for (Index k = 0; k < posterior.cols(); ++k) {
      const double share = posterior(draw, k);
      if (share > 0) divergence += share * std::log(share / weights[k]);
    }
    sums.add_value(divergence);
  }
}

void check_covariance(std::string_view name, const Matrix& covariance, Index size) {
  require(covariance.rows() == size && covariance.cols() == size, name, " is ", covariance.rows(),
          " x ", covariance.cols(), ", but must be ", size, " x ", size);
  const auto cells = as_eigen(covariance);
  require(cells.allFinite(), name, " holds NaN or infinity, but must be finite");
  const double rounding = 1e-6 * cells.cwiseAbs().maxCoeff();
  require((cells - cells.transpose()).cwiseAbs().maxCoeff() <= rounding, name, " is not symmetric");
  Matrix raised = covariance;
  as_eigen(raised).diagonal().array() += rounding;
  require(rounding == 0 || cholesky(raised), name, " is not positive semi-definite");
}

}  // namespace

MixtureDensity::MixtureDensity(GaussianMixture mixture) : mixture_(std::move(mixture)) {
  std::partial_sum(mixture_.weights.begin(), mixture_.weights.end(),
                   std::back_inserter(cumulative_weights_));
  for (Index k = 0; k < mixture_.means.rows(); ++k) {
    require(cholesky(mixture_.covariances[k]), "the covariance of the readings of component ", k,
            " is not positive definite; the noise is too slight beside the signal");
    log_peaks_.push_back(std::log(mixture_.weights[k]) - half_log_determinant(lower(k)));
  }
}

void MixtureDensity::draw(Random& random, std::span<double> point) const {
  const Index k = random.choose(cumulative_weights_.data(), mixture_.means.rows());
  std::ranges::copy(mixture_.means.row(k), point.begin());
  for (Index j = 0; j < std::ssize(point); ++j) {
    const double normal = random.normal();
    for (Index i = j; i < std::ssize(point); ++i) point[i] += lower(k)(i, j) * normal;
  }
}

Matrix MixtureDensity::posterior(MatrixView<const double> points,
                                 std::vector<Matrix>& whitened) const {
  Matrix scores(points.rows, mixture_.means.rows());
  whitened.assign(scores.cols(), Matrix(points).transposed());
  for (Index k = 0; k < scores.cols(); ++k) {
    as_eigen(whitened[k]).colwise() -= as_vector(mixture_.means.row(k));
    solve_lower(lower(k), whitened[k]);
    as_eigen(scores).col(k) =
        log_peaks_[k] - as_eigen(whitened[k]).colwise().squaredNorm().transpose().array() / 2;
  }
  softmax_rows(scores.view());
  return scores;
}

Information gaussian_gradient(const Matrix& phi, const GaussianMixture& source, Target target,
                              const Matrix& noise_covariance, Index n_samples, Stream stream,
                              const Context& context) {
  const Index m = phi.rows();
  const Index n_components = source.means.rows();
  GaussianMixture seen{product(context, source.means, transpose(phi)), {}, source.weights};
  std::vector<Matrix> cross_covariances;
  for (const Matrix& covariance : source.covariances) {
    cross_covariances.push_back(product(context, phi, covariance));
    seen.covariances.push_back(noise_covariance);
    multiply(cross_covariances.back(), transpose(phi), seen.covariances.back(), 1.0, 1.0);
  }
  const MixtureDensity density(std::move(seen));

  const ResponseGradient mean = average_over_draws(
      n_components * m, m + 1, n_samples, context, [&](Index begin, Index end, DrawSums& sums) {
        Matrix readings(end - begin, m);
        for (Index draw = begin; draw < end; ++draw) {
          Random random(stream.at(draw));
          density.draw(random, readings.row(draw - begin));
        }
        add_gaussian_draws(density, source.weights, readings, sums);
      });

  Matrix noise_lower = noise_covariance;
  require(cholesky(noise_lower), "noise_covariance is not positive definite");
  double value = mean.value;
  Matrix d_phi(m, phi.cols());
  for (Index k = 0; k < n_components; ++k) {
    const auto sums = mean.d_response.view().row_range(k * m, (k + 1) * m);
    multiply(sums.block(0, 0, m, m), cross_covariances[k], d_phi, 1.0, 1.0);
    multiply(sums.block(0, m, m, 1), source.means.view().row_range(k, k + 1), d_phi, 1.0, 1.0);
    if (target == Target::label) continue;
    const double weight = source.weights[k];
    value += weight * (half_log_determinant(density.lower(k)) - half_log_determinant(noise_lower));
    solve_cholesky(density.lower(k), cross_covariances[k]);
    as_eigen(d_phi) += weight * as_eigen(cross_covariances[k]);
  }
  return {value, mean.standard_error, std::move(d_phi), {}};
}

Information information(const Matrix& phi, const GaussianMixture& source, Target target,
                        const Matrix& noise_covariance, Index n_samples, const Context& context) {
  const Index n_components = source.means.rows();
  require(!phi.empty() && !source.means.empty(), "phi and means must not be empty");
  require(phi.cols() == source.means.cols(), "phi has ", phi.cols(),
          " columns, but the source has ", source.means.cols());
  require(as_eigen(phi).allFinite(), "phi holds NaN or infinity, but must be finite");
  require(as_eigen(source.means).allFinite(), "means holds NaN or infinity, but must be finite");
  require_between("n_samples", double(n_samples), 1, 1e12);
  require(std::ssize(source.covariances) == n_components, "there are ", source.covariances.size(),
          " covariances for ", n_components, " means");
  for (Index k = 0; k < n_components; ++k) {
    check_covariance(concat("covariance ", k), source.covariances[k], phi.cols());
  }
  check_covariance("noise_covariance", noise_covariance, phi.rows());
  GaussianMixture normalised = source;
  normalised.weights = prior_weights(source.weights, n_components);
  return gaussian_gradient(phi, normalised, target, noise_covariance, n_samples,
                           Stream(context.seed, "information"), context);
}

}  // namespace fewsense
