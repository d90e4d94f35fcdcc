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
  Loss loss;
  /// Roughly the multiplications in one `loss` for each reading, which limits the search's effort.
  double loss_cost = 0;
};

/// Binary masks and their shares, by iterated local search. The largest share comes first.
Measurements search_masks(const MaskProblem& problem, const Instrument& instrument, Index n_masks,
                          const Context& context);

}  // namespace fewsense::spectra
