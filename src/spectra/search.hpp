#pragma once

#include <functional>

#include "fewsense/spectra.hpp"

namespace fewsense::spectra {

/// The logarithm of what masks should make small, from the mean counts, readings x components. It
/// also fills the gradient, of the same shape, if given one. Each copy owns its scratch memory.
using Loss = std::function<double(const Matrix& counts, Matrix* gradient)>;

struct MaskProblem {
  /// components x bins, in the instrument's units.
  Matrix light;
  /// What each component adds to every reading, whatever the mask, in the same units.
  std::vector<double> dark;
  /// The amount of each component in a typical sample, whose count rate keeps the detector busy.
  std::vector<double> typical;
  /// The components that are spectra, and not changes of one. Random masks follow them.
  std::vector<Index> spectra;
  /// As `Drift::edge_variances` of such a sample.
  std::vector<double> edge_variances;
  /// The variance of a bin's light over its mean, from sample to sample.
  double dispersion = 0;
  Loss loss;
  /// Roughly the multiplications in one `loss` for each reading, which limits the search's effort.
  double loss_cost = 0;
};

/// Noise beyond Poisson's, over that: from the detector's dead time, a mask's edges and the
/// samples' scatter. A reading tells as much as a Poisson one with its counts times `efficiency`.
struct ExcessNoise {
  /// A typical sample's count.
  double mean = 1;
  double dead_time = 0;
  double edges = 0;
  double scatter = 0;

  double efficiency() const { return 1 / (1 + dead_time + edges + scatter); }
};

/// Multiplies one reading's counts of each component by that efficiency.
ExcessNoise discount(const MaskProblem& problem, const Instrument& instrument, double exposure,
                     double edge_variance, std::span<double> counts);

/// Binary masks and their shares, by iterated local search. The largest share comes first.
Measurements search_masks(const MaskProblem& problem, const Instrument& instrument, Index n_masks,
                          const Context& context);

}  // namespace fewsense::spectra
