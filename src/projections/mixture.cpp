#include "projections/mixture.hpp"

#include <algorithm>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "information/gaussian.hpp"
#include "learning/class_moments.hpp"

namespace fewsense::projections {
namespace {

/// The components that own the rows in the given shares (rows x components), less any that own
/// none.
GaussianMixture mixture_of_shares(const Matrix& scores, const Matrix& shares, double least_variance,
                                  const Context& context) {
  constexpr double least_share = 1e-6;
  const Index size = scores.cols();
  std::vector<Index> owners;
  std::vector<double> totals;
  for (Index k = 0; k < shares.cols(); ++k) {
    if (as_eigen(shares).col(k).maxCoeff() < least_share) continue;
    owners.push_back(k);
    totals.push_back(as_eigen(shares).col(k).sum());
  }
  const Index count = std::ssize(owners);
  GaussianMixture mixture{Matrix(count, size), std::vector(count, Matrix(size, size)), totals};
  parallel_for(context, count, [&](Index k) {
    const auto share = as_eigen(shares).col(owners[k]);
    auto mean = as_vector(mixture.means.row(k));
    mean = as_eigen(scores).transpose() * share / totals[k];
    Matrix residuals((share.array() >= least_share).count(), size);
    for (Index row = 0, kept = 0; row < scores.rows(); ++row) {
      if (share(row) < least_share) continue;
      as_vector(residuals.row(kept++)) =
          std::sqrt(share(row)) * (as_vector(scores.row(row)) - mean);
    }
    multiply(transpose(residuals), residuals, mixture.covariances[k]);
  });
  shrink_to_pooled(mixture.covariances, totals, double(size));
  for (Index k = 0; k < count; ++k) {
    as_eigen(mixture.covariances[k]).diagonal().array() += least_variance;
    mixture.weights[k] /= as_vector(totals).sum();
  }
  return mixture;
}

}  // namespace

GaussianMixture class_mixture(const Matrix& scores, std::span<const int> labels, Index n_classes,
                              double least_variance, const Context& context) {
  Matrix shares(scores.rows(), n_classes);
  for (Index row = 0; row < scores.rows(); ++row) shares(row, labels[row]) = 1;
  return mixture_of_shares(scores, shares, least_variance, context);
}

GaussianMixture fit_mixture(const Matrix& scores, Index n_components, double least_variance,
                            const Context& context) {
  constexpr int rounds = 6;
  const auto seeds = permutation(scores.rows(), Random(Stream(context.seed, "mixture")));
  std::vector<int> nearest(scores.rows());
  std::vector<double> closeness(std::min(n_components, scores.rows()));
  for (Index row = 0; row < scores.rows(); ++row) {
    for (std::size_t k = 0; k < closeness.size(); ++k) {
      closeness[k] = -(as_vector(scores.row(row)) - as_vector(scores.row(seeds[k]))).squaredNorm();
    }
    nearest[row] = int(argmax(closeness));
  }
  GaussianMixture mixture = class_mixture(scores, nearest, n_components, least_variance, context);
  for (int round = 0; round < rounds; ++round) {
    report_progress(context, "fitting a Gaussian mixture", double(round) / rounds);
    Matrix shares(scores.rows(), mixture.means.rows());
    const MixtureDensity density(std::move(mixture));
    parallel_blocks(context, scores.rows(), 256, [&](Index begin, Index end) {
      std::vector<Matrix> whitened;
      std::ranges::copy(density.posterior(scores.view().row_range(begin, end), whitened),
                        &shares(begin, 0));
    });
    mixture = mixture_of_shares(scores, shares, least_variance, context);
  }
  return mixture;
}

Matrix ascend_information(const std::vector<Matrix>& starts, const GaussianMixture& source,
                          Target target, double noise_variance, const Context& context) {
  constexpr int most_steps = 60;
  constexpr Index draws = 2048;
  constexpr double least_step = 1e-3;
  Matrix noise(starts[0].rows(), starts[0].rows());
  as_eigen(noise).diagonal().setConstant(noise_variance);
  const auto measure = [&](const Matrix& phi) {
    return gaussian_gradient(phi, source, target, noise, draws, Stream(context.seed, "ascent"),
                             context);
  };
  Matrix projections;
  Information here;
  const auto take_if_better = [&](const Matrix& phi) {
    Information there = measure(phi);
    if (here.value && *there.value <= *here.value) return false;
    projections = phi;
    here = std::move(there);
    return true;
  };
  for (const Matrix& start : starts) take_if_better(start);
  double step = 0.1;
  for (int attempt = 0; attempt < most_steps && step > least_step; ++attempt) {
    report_progress(context, "climbing the information", double(attempt) / most_steps);
    // The part of the gradient within the projections' span would only lengthen them.
    Matrix moved = here.d_phi;
    multiply(product(context, here.d_phi, transpose(projections)), projections, moved, -1.0, 1.0);
    const double length = as_eigen(moved).norm();
    if (length <= 1e-9 * as_eigen(here.d_phi).norm()) break;
    as_eigen(moved) = as_eigen(projections) + step / length * as_eigen(moved);
    orthonormalise_rows(moved);
    step *= take_if_better(moved) ? 1.3 : 0.5;
  }
  return projections;
}

}  // namespace fewsense::projections
