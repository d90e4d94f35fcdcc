#pragma once

#include "fewsense/matrix.hpp"
#include "kernels/cpu/dispatch.hpp"

namespace fewsense {

/// out = scale a b + keep out, without the packing on which BLAS spends much of a small product.
/// Each row of `b` must be readable up to its padded length.
template <class Isa>
void small_product_kernel(Isa isa, MatrixView<const float> a, bool transposes_a,
                          MatrixView<const float> b, MatrixView<float> out, float scale,
                          float keep);

}  // namespace fewsense
