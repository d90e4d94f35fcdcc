#pragma once

// The gradients in factor space. With factors F (factors x columns), the masks act only through
// the response A = F phiᵀ, so no draw needs a vector of columns, and d_phi = d_responseᵀ F.

#include <functional>
#include <span>
#include <vector>

#include "fewsense/information.hpp"
#include "information/gamma_amount.hpp"
#include "kernels/random.hpp"

namespace fewsense {

constexpr double least_rate = 1e-12;

struct ResponseGradient {
  double value = 0;
  double standard_error = 0;
  /// factors x masks.
  Matrix d_response;
  std::vector<double> d_dark;
};

/// What every estimate takes. Nothing is checked here.
struct PoissonChannel {
  /// factors x masks: the mean counts that each atom or class gives, without the dark rate.
  const Matrix& response;
  /// One for each factor, summing to 1.
  std::span<const double> weights;
  /// One for each mask.
  std::span<const double> dark;
};

/// The information about the atoms' `labels`, which must not fall. For the signal, number the
/// atoms.
ResponseGradient atoms_gradient(const PoissonChannel& channel, std::span<const int> labels,
                                Index n_samples, Stream stream, const Context& context);

/// Several times faster without a dark rate, when the amount's posterior has a closed form.
ResponseGradient gamma_classes_gradient(const PoissonChannel& channel, GammaAmount amount,
                                        Target target, Index n_samples, Stream stream,
                                        const Context& context);

/// Sums over draws, which `average_over_draws` turns into means.
struct DrawSums {
  double value = 0;
  double squared_value = 0;
  Matrix d_response;
  std::vector<double> d_dark;

  void add_value(double draw) {
    value += draw;
    squared_value += draw * draw;
  }
};

/// Calls add(begin, end, sums) on blocks of draws, in parallel, and averages in a fixed order.
ResponseGradient average_over_draws(Index n_factors, Index n_masks, Index n_samples,
                                    const Context& context,
                                    const std::function<void(Index, Index, DrawSums&)>& add);

}  // namespace fewsense
