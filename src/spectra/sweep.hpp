#pragma once

// Small symmetric systems, of which only the lower triangle is read. V is double, or lanes of
// doubles. For the few unknowns of a mixture this is faster than LAPACK, and needs no memory.

#include "kernels/portable.hpp"

namespace fewsense::spectra {

/// Goodnight's sweep, which exchanges an unknown with its equation, in the lanes that are `wanted`.
/// Sweeping every pivot of a matrix leaves minus its inverse, and a further row then holds the
/// solution. A second sweep undoes the first.
template <class V>
FEWSENSE_SHARED void sweep(MatrixView<V> table, Index pivot, decltype(V() < V()) wanted) {
  using std::abs;
  V* const __restrict line = &table(pivot, 0);
  for (Index i = pivot + 1; i < table.rows; ++i) line[i] = table(i, pivot);
  const V inverse = select(wanted, V(1) / line[pivot], V(0));
  const V scale = select(wanted, abs(inverse), V(1));
  for (Index i = 0; i < table.rows; ++i) {
    if (i == pivot) continue;
    V* const __restrict row = &table(i, 0);
    const V factor = line[i] * inverse;
    for (Index j = 0; j <= i; ++j) row[j] -= factor * line[j];
    if (i > pivot) row[pivot] = line[i] * scale;
  }
  for (Index j = 0; j < pivot; ++j) line[j] *= scale;
  line[pivot] = select(wanted, -inverse, line[pivot]);
}

/// Fills both triangles with the inverse. A ridge gives a huge variance to what it cannot see.
template <class V>
FEWSENSE_SHARED void invert_information(MatrixView<V> table) {
  for (Index k = 0; k < table.rows; ++k) table(k, k) = table(k, k) * V(1 + 1e-12) + V(1e-60);
  for (Index k = 0; k < table.rows; ++k) sweep(table, k, V(0) < V(1));
  for (Index k = 0; k < table.rows; ++k) {
    for (Index l = 0; l <= k; ++l) table(l, k) = table(k, l) = -table(k, l);
  }
}

}  // namespace fewsense::spectra
