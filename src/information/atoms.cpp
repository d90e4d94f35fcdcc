// Theorem 2 with the sum over atoms taken exactly:
//   ∂I/∂r_ki = E[ p(k|Y) (log r̂_c(k),i - log r̂_i) ].
// Theorem 1 is the case in which each atom is a class, so that r̂_c = r_k.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/linalg.hpp"
#include "information/response_gradient.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense {
namespace {

// Keeps every ratio finite, and subnormal numbers out of the products.
constexpr double least_probability = 1e-100;

struct AtomClass {
  Index first_atom;
  Index n_atoms;
  double weight;
};

class AtomDraws {
 public:
  AtomDraws(const PoissonChannel& channel, std::span<const int> labels, Stream stream)
      : rates_(channel.response), cumulative_(rates_.rows()), stream_(stream) {
    std::partial_sum(channel.weights.begin(), channel.weights.end(), cumulative_.begin());
    for (Index k = 0; k < rates_.rows(); ++k) {
      const double weight = std::max(channel.weights[k], least_probability);
      offsets_.push_back(std::log(weight));
      for (Index i = 0; i < rates_.cols(); ++i) {
        rates_(k, i) = std::max(rates_(k, i) + channel.dark[i], least_rate);
        offsets_[k] -= rates_(k, i);
      }
      if (k == 0 || labels[k] != labels[k - 1]) classes_.push_back({k, 0, 0});
      ++classes_.back().n_atoms;
      classes_.back().weight += weight;
    }
    log_rates_ = rates_;
    log_in_place(log_rates_);
  }

  void add(Index begin, Index end, DrawSums& sums) const {
    const Matrix posterior = draw_posteriors(begin, end);
    const Index n_draws = end - begin;
    Matrix class_posterior(n_draws, std::ssize(classes_));
    Matrix log_estimates(n_draws, rates_.cols());
    multiply(posterior, rates_, log_estimates);
    log_in_place(log_estimates);
    multiply(transpose(posterior), log_estimates, sums.d_response, -1.0, 1.0);

    for (Index c = 0; c < std::ssize(classes_); ++c) {
      const auto [first, size, weight] = classes_[c];
      const auto members = posterior.view().block(0, first, n_draws, size);
      double total = 0;
      for (Index d = 0; d < n_draws; ++d) {
        class_posterior(d, c) = std::reduce(members.row(d).begin(), members.row(d).end());
        total += class_posterior(d, c);
      }
      if (size == 1) {
        for (Index i = 0; i < rates_.cols(); ++i) {
          sums.d_response(first, i) += total * log_rates_(first, i);
        }
        continue;
      }
      multiply(members, rates_.view().row_range(first, first + size), log_estimates);
      for (Index d = 0; d < n_draws; ++d) {
        for (double& estimate : log_estimates.row(d)) estimate /= class_posterior(d, c);
      }
      log_in_place(log_estimates);
      multiply(transpose(members), log_estimates,
               sums.d_response.view().row_range(first, first + size), 1.0, 1.0);
    }
    add_divergences(class_posterior, sums);
  }

 private:
  Matrix draw_posteriors(Index begin, Index end) const {
    Matrix counts(end - begin, rates_.cols());
    Matrix scores(end - begin, rates_.rows());
    for (Index d = 0; d < end - begin; ++d) {
      Random random(stream_.at(begin + d));
      const auto rates = rates_.row(random.choose(cumulative_.data(), rates_.rows()));
      for (Index i = 0; i < rates_.cols(); ++i) counts(d, i) = random.poisson(rates[i]);
      std::ranges::copy(offsets_, scores.row(d).begin());
    }
    multiply(counts, transpose(log_rates_), scores, 1.0, 1.0);
    softmax_rows(scores.view());
    for (double& probability : scores) probability = std::max(probability, least_probability);
    return scores;
  }

  // The information is the mean divergence of the posterior from the prior.
  void add_divergences(const Matrix& posterior, DrawSums& sums) const {
    Matrix log_ratios = posterior;
    for (Index d = 0; d < posterior.rows(); ++d) {
      for (Index c = 0; c < posterior.cols(); ++c) log_ratios(d, c) /= classes_[c].weight;
    }
    log_in_place(log_ratios);
    for (Index d = 0; d < posterior.rows(); ++d) {
      const auto row = posterior.row(d);
      sums.add_value(std::inner_product(row.begin(), row.end(), log_ratios.row(d).begin(), 0.0));
    }
  }

  Matrix rates_;
  Matrix log_rates_;
  std::vector<double> offsets_;
  std::vector<double> cumulative_;
  std::vector<AtomClass> classes_;
  Stream stream_;
};

}  // namespace

ResponseGradient atoms_gradient(const PoissonChannel& channel, std::span<const int> labels,
                                Index n_samples, Stream stream, const Context& context) {
  const AtomDraws draws(channel, labels, stream);
  ResponseGradient gradient = average_over_draws(
      channel.response.rows(), channel.response.cols(), n_samples, context,
      [&](Index begin, Index end, DrawSums& sums) { draws.add(begin, end, sums); });
  for (Index k = 0; k < channel.response.rows(); ++k) {
    for (Index i = 0; i < channel.response.cols(); ++i) {
      gradient.d_dark[i] += gradient.d_response(k, i);
    }
  }
  return gradient;
}

}  // namespace fewsense
