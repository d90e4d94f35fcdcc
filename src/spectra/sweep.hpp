#pragma once

#include <cmath>

#include "fewsense/matrix.hpp"

namespace fewsense::spectra {

/// Goodnight's sweep, which exchanges an unknown with its equation. Sweeping every pivot of a
/// matrix inverts it, and a further column then holds the solution. A second sweep undoes the
/// first. For the few unknowns of a mixture it is faster than LAPACK, and needs no memory.
inline void sweep(MatrixView<double> table, Index pivot) {
  const auto pivot_row = table.row(pivot);
  const double inverse = 1 / pivot_row[pivot];
  pivot_row[pivot] = 1;
  for (double& value : pivot_row) value *= inverse;
  for (Index i = 0; i < table.rows; ++i) {
    if (i == pivot) continue;
    const double factor = table(i, pivot);
    table(i, pivot) = 0;
    for (Index j = 0; j < table.cols; ++j) table(i, j) -= factor * pivot_row[j];
  }
}

/// Makes an information matrix definite, so that what it cannot see gets a huge variance.
inline void add_ridge(MatrixView<double> information) {
  for (Index k = 0; k < information.rows; ++k) {
    information(k, k) += 1e-12 * information(k, k) + 1e-60;
  }
}

inline void invert_information(MatrixView<double> information) {
  add_ridge(information);
  for (Index k = 0; k < information.rows; ++k) sweep(information, k);
}

}  // namespace fewsense::spectra
