#pragma once

#include "kernels/portable.hpp"

namespace fewsense {

/// One step of Adam (Kingma and Ba 2015). `step` counts from 1.
class AdamRule {
 public:
  AdamRule() = default;
  AdamRule(double learning_rate, Index step)
      : step_size_(float(learning_rate / (1 - std::pow(first_decay, double(step))))),
        second_correction_(float(1 / (1 - std::pow(second_decay, double(step))))) {}

  /// Updates the two moments, and returns the move along the gradient.
  template <class V>
  FEWSENSE_SHARED V move(V gradient, V& first, V& second) const {
    // The constants keep the moments of an idle parameter from decaying into slow subnormals.
    first = V(first_decay) * first + V(1 - first_decay) * gradient + V(1e-30F);
    second = V(second_decay) * second + V(1 - second_decay) * gradient * gradient + V(1e-30F);
    return V(step_size_) * first / (sqrt(second * V(second_correction_)) + V(1e-8F));
  }

 private:
  static constexpr float first_decay = 0.9F;
  static constexpr float second_decay = 0.999F;
  float step_size_ = 0;
  float second_correction_ = 0;
};

}  // namespace fewsense
