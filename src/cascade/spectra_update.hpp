#pragma once

#include "fewsense/matrix.hpp"

namespace fewsense::spectra {

/// `size` hypotheses, each with a log weight and a gamma on its brightness.
struct Hypotheses {
  Index size;
  double* log_weights;
  double* shapes;
  double* rates;
};

/// Takes in a count of mean brightness · exposure · light + dark, by Laplace's method, and fits a
/// gamma to each brightness again. `light` has a rate for each hypothesis.
template <class Isa>
void update_by_laplace(Isa isa, const Hypotheses& hypotheses, const double* light, double exposure,
                       double dark, double count);

}  // namespace fewsense::spectra
