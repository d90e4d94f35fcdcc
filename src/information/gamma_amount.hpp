#pragma once

#include <span>

namespace fewsense {

/// What counts say about an unknown amount s, when Y_i ~ Poisson(s response_i + dark_i).
struct AmountPosterior {
  /// log p(Y), without the Σ log Y_i! that every hypothesis shares.
  double log_evidence;
  double mean;
};

/// An amount with the prior Gamma(shape, rate).
class GammaAmount {
 public:
  GammaAmount(double shape, double rate);

  double shape() const { return shape_; }
  double rate() const { return rate_; }
  /// The log of the constant in the prior's density.
  double log_normaliser() const { return log_normaliser_; }

  /// By quadrature around the posterior's mode, so any brightness is resolved. Allocates nothing.
  /// Wherever there is a count, the response or the dark rate must be positive.
  AmountPosterior posterior(std::span<const double> counts, std::span<const double> response,
                            std::span<const double> dark) const;

 private:
  double shape_;
  double rate_;
  double log_normaliser_;
};

}  // namespace fewsense
