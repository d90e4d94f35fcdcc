#pragma once

// The gradients that design masks for counts, in single precision on a backend. Both take a
// response of factors x masks, whose padding is zero, and fill a gradient of the same shape.

#include <span>

#include "backend/backend.hpp"
#include "kernels/random.hpp"

namespace fewsense {

/// The prior of gamma amounts, and how their posterior is approximated: see topic_posterior.hpp.
struct AmountModel {
  float shape = 0.1F;
  float rate = 0.1F;
  int iterations = 50;
  bool geometric = false;
};

void visit_fields(AmountModel& model, auto&& visit) {
  visit("shape", model.shape);
  visit("rate", model.rate);
  visit("iterations", model.iterations);
  visit("geometric", model.geometric);
}

/// One positive dark rate for each of `width` masks.
std::vector<float> positive_dark(std::span<const double> dark, Index width);

/// Theorem 1 for gamma factors. Taken literally it needs E[X|Y], whose approximation is so biased
/// that the masks are worse than chance. This estimates the same quantity as E[S (log r - log r̂)],
/// with the amounts S that made the counts, so that only r̂ must be accurate. It then subtracts
/// E[Ŝ (r / r̂ - 1)], which is zero for an exact r̂ and cancels the first order of its error.
class FactorGradient {
 public:
  /// `dark` has a rate for each mask. The response is padded both ways.
  FactorGradient(Backend& backend, Index n_factors, std::span<const double> dark, AmountModel model,
                 Index n_draws);

  void estimate(const Array<float>& response, Stream stream, const Array<float>& gradient);
  /// The gradient for the dark rates, from the last estimate's draws.
  FloatMatrix dark_gradient();

 private:
  Backend& backend_;
  Index n_factors_;
  Index n_masks_;
  AmountModel model_;
  Array<float> dark_, scales_, amounts_, estimates_, rates_, counts_, log_ratios_;
};

/// Theorem 2 for gamma-scaled classes without dark counts: see operations/classes.hpp.
class ClassGradient {
 public:
  /// `weights` are positive and sum to 1. The response is classes x `width`.
  ClassGradient(Backend& backend, std::span<const double> weights, Index width, float shape,
                float rate, Index n_draws);

  void estimate(const Array<float>& response, Stream stream, const Array<float>& gradient);

 private:
  Backend& backend_;
  float shape_;
  float rate_;
  Array<float> weights_, cumulative_, decays_, offsets_, mean_shapes_, shares_, log_shares_;
  Array<float> counts_, posterior_, shapes_;
};

}  // namespace fewsense
