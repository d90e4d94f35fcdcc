#pragma once

#include <span>
#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/matrix.hpp"

namespace fewsense {

/// A Gaussian model of a decoder's inputs. Where some are dead (NaN), the decoder averages its
/// answers over plausible completions of them, and so answers from the rest with less certainty.
struct Imputer {
  static constexpr Index n_completions = 32;

  std::vector<double> mean;
  /// The inverse covariance.
  Matrix precision;

  /// From samples x inputs with none missing.
  static Imputer fit(MatrixView<const double> inputs, const Context& context);
  /// Reads the lower triangle, which must be positive definite.
  static Imputer of_covariance(std::vector<double> mean, Matrix covariance);

  Index n_inputs() const { return std::ssize(mean); }
  Index workspace_size() const { return n_inputs() * (n_inputs() + n_completions + 2); }
  /// Refuses a model, as read from a file, that does not have `n` inputs.
  void check(Index n) const;

  /// `n_completions` rows, held in the workspace: the inputs, with the dead ones drawn given the
  /// live ones. The draws are the same in every call. Nothing is allocated.
  MatrixView<const double> complete(std::span<const double> inputs,
                                    std::span<double> workspace) const;

  /// The factor on a decoder's standard deviations: 1 for usual inputs or if any is dead, and
  /// far from them in proportion to the Mahalanobis distance, as errors are.
  double widening(std::span<const double> inputs) const;
};

void visit_fields(Imputer& imputer, auto&& visit) {
  visit("mean", imputer.mean);
  visit("precision", imputer.precision);
}

bool any_missing(std::span<const double> inputs);
bool all_missing(std::span<const double> inputs);

}  // namespace fewsense
