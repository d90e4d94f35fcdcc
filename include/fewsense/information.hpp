#pragma once

// Mutual information between a source X and counts Y ~ Poisson(phi X + dark), and its gradients by
// Theorems 1 and 2 of Wang et al. (2013), estimated from simulated draws.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/matrix.hpp"

namespace fewsense {

/// What the counts should tell about: I(X;Y), or I(C;Y) for the source's class C.
enum class Target : std::uint8_t { signal, label };

/// X is one of a few known vectors.
struct Atoms {
  /// atoms x columns.
  Matrix rates;
  /// Each atom's prior weight; equal if empty.
  std::vector<double> weights;
  /// Each atom's class; if empty, each atom is a class.
  std::vector<int> labels;
};

/// X is its class's signature times an amount drawn from Gamma(shape, rate).
struct GammaScaledClasses {
  /// classes x columns.
  Matrix signatures;
  /// Each class's prior weight; equal if empty.
  std::vector<double> weights;
  double shape = 1;
  double rate = 1;
};

/// X = loadings S, where the amounts S are independent draws from Gamma(shape, rate).
struct GammaFactors {
  /// columns x factors.
  Matrix loadings;
  double shape = 0.1;
  double rate = 0.1;
  /// Updates of the approximate posterior for each draw.
  int iterations = 50;
};

struct Information {
  /// In nats. Empty where the source has no tractable likelihood, as for `GammaFactors`.
  std::optional<double> value;
  std::optional<double> standard_error;
  /// The gradient for `phi`, in its shape.
  Matrix d_phi;
  /// The gradient for each mask's dark rate.
  std::vector<double> d_dark;
};

/// `phi` is masks x columns and not negative. `dark` has one rate for each mask, one for all, or
/// none. A rate of zero counts as 1e-12, which keeps the gradient finite.
Information information(const Matrix& phi, const Atoms& source, Target target,
                        std::span<const double> dark = {}, Index n_samples = 100'000,
                        const Context& context = {});
Information information(const Matrix& phi, const GammaScaledClasses& source, Target target,
                        std::span<const double> dark = {}, Index n_samples = 100'000,
                        const Context& context = {});
/// Only `Target::signal`. This one runs on `context.device`.
Information information(const Matrix& phi, const GammaFactors& source, Target target,
                        std::span<const double> dark = {}, Index n_samples = 100'000,
                        const Context& context = {});

}  // namespace fewsense
