#pragma once

#include "fewsense/matrix.hpp"

namespace fewsense {

/// sums += Σ values[k] * weights.row(columns[k]).
template <class Isa>
void sparse_product_kernel(Isa isa, const std::int32_t* columns, const double* values, Index size,
                           MatrixView<const double> weights, double* sums);

}  // namespace fewsense
