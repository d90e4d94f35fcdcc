#pragma once

#include <span>

#include "core/eigen.hpp"

namespace fewsense {

/// out += weights x matrix, for a decoder's `decode_one`. Eigen's own product may allocate.
template <class T>
void add_weighted_rows(std::span<const double> weights, const BasicMatrix<T>& matrix,
                       std::span<double> out) {
  for (Index i = 0; i < matrix.rows(); ++i) {
    as_vector(out) += weights[i] * as_vector(matrix.row(i)).template cast<double>();
  }
}

}  // namespace fewsense
