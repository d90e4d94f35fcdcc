// With ŝ_c = E[s | Y, c] and r̂_c = ŝ_c A_c + dark, summed over the classes, Theorem 2 is
//   ∂I/∂A_ci = E[ p(c|Y) ŝ_c log(r̂_ci / r̂_i) ].
// Theorem 1 is taken as E[ s log(r_i / r̂_i) ] for the class and amount that made Y.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "information/response_gradient.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense {
namespace {

class GammaClassDraws {
 public:
  GammaClassDraws(const PoissonChannel& channel, GammaAmount amount, Target target, Stream stream)
      : response_(channel.response),
        dark_(channel.dark),
        has_dark_(std::ranges::any_of(dark_, [](double rate) { return rate > 0; })),
        amount_(amount),
        target_(target),
        stream_(stream),
        cumulative_(response_.rows()) {
    for (double& rate : response_) rate = std::max(rate, least_rate);
    log_response_ = response_;
    log_in_place(log_response_);
    std::partial_sum(channel.weights.begin(), channel.weights.end(), cumulative_.begin());
    for (Index c = 0; c < response_.rows(); ++c) {
      log_weights_.push_back(std::log(std::max(channel.weights[c], 1e-100)));
      decays_.push_back(amount.rate() +
                        std::reduce(response_.row(c).begin(), response_.row(c).end()));
      log_decays_.push_back(std::log(decays_.back()));
    }
  }

  void add(Index begin, Index end, DrawSums& sums) const {
    const Index n_classes = response_.rows();
    const Index n_masks = response_.cols();
    std::vector<double> counts(n_masks);
    std::vector<double> scores(n_classes);
    std::vector<double> posterior(n_classes);
    std::vector<double> amounts(n_classes);
    // Each class's r̂_c, then r̂, then the true rates.
    Matrix rates(n_classes + 2, n_masks);
    const auto estimate = rates.row(n_classes);
    const auto truth = rates.row(n_classes + 1);

    for (Index draw = begin; draw < end; ++draw) {
      Random random(stream_.at(draw));
      const Index true_class = random.choose(cumulative_.data(), n_classes);
      const double true_amount = std::max(random.gamma(amount_.shape()) / amount_.rate(), 1e-100);
      for (Index i = 0; i < n_masks; ++i) {
        truth[i] = true_amount * response_(true_class, i) + dark_[i];
        counts[i] = random.poisson(truth[i]);
      }
      const double total_rate = std::reduce(truth.begin(), truth.end());
      score_classes(counts, scores, amounts);
      posterior = scores;
      const double log_evidence = softmax(posterior);
      std::ranges::fill(estimate, 0.0);
      for (Index c = 0; c < n_classes; ++c) {
        for (Index i = 0; i < n_masks; ++i) {
          rates(c, i) = amounts[c] * response_(c, i) + dark_[i];
          estimate[i] += posterior[c] * rates(c, i);
        }
      }
      log_in_place(rates);

      const auto add_term = [&](Index c, std::span<const double> log_rates, double p, double s) {
        for (Index i = 0; i < n_masks; ++i) {
          sums.d_dark[i] += p * (log_rates[i] - estimate[i]);
          sums.d_response(c, i) += p * s * (log_rates[i] - estimate[i]);
        }
      };
      if (target_ == Target::signal) {
        add_term(true_class, truth, 1, true_amount);
        sums.add_value(std::inner_product(counts.begin(), counts.end(), truth.begin(), 0.0) -
                       total_rate - log_evidence);
        continue;
      }
      double divergence = 0;
      for (Index c = 0; c < n_classes; ++c) {
        if (posterior[c] < 1e-30) continue;
        add_term(c, rates.row(c), posterior[c], amounts[c]);
        divergence += posterior[c] * (scores[c] - log_evidence - log_weights_[c]);
      }
      sums.add_value(divergence);
    }
  }

 private:
  /// log p(c, Y) and ŝ_c.
  void score_classes(std::span<const double> counts, std::span<double> scores,
                     std::span<double> amounts) const {
    if (has_dark_) {
      for (Index c = 0; c < response_.rows(); ++c) {
        const auto [log_evidence, mean] = amount_.posterior(counts, response_.row(c), dark_);
        scores[c] = log_weights_[c] + log_evidence;
        amounts[c] = mean;
      }
      return;
    }
    const double shape = amount_.shape() + std::reduce(counts.begin(), counts.end());
    // It is the same for every class, so only the signal's information needs it.
    const double shared =
        target_ == Target::signal ? amount_.log_normaliser() + log_gamma(shape) : 0;
    for (Index c = 0; c < response_.rows(); ++c) {
      scores[c] = std::inner_product(counts.begin(), counts.end(), log_response_.row(c).begin(),
                                     log_weights_[c] + shared - shape * log_decays_[c]);
      amounts[c] = shape / decays_[c];
    }
  }

  Matrix response_;
  Matrix log_response_;
  std::span<const double> dark_;
  bool has_dark_;
  GammaAmount amount_;
  Target target_;
  Stream stream_;
  std::vector<double> cumulative_;
  std::vector<double> log_weights_;
  std::vector<double> decays_;
  std::vector<double> log_decays_;
};

}  // namespace

ResponseGradient gamma_classes_gradient(const PoissonChannel& channel, GammaAmount amount,
                                        Target target, Index n_samples, Stream stream,
                                        const Context& context) {
  const GammaClassDraws draws(channel, amount, target, stream);
  return average_over_draws(
      channel.response.rows(), channel.response.cols(), n_samples, context,
      [&](Index begin, Index end, DrawSums& sums) { draws.add(begin, end, sums); });
}

}  // namespace fewsense
