#pragma once

#include "core/blas.hpp"

namespace fewsense {

/// The library that pip installs links no BLAS. It has routines on Eigen, which serve a C or C++
/// program, until Python replaces them with SciPy's. Call this before any work begins.
void use_blas(const Blas& routines);

}  // namespace fewsense
