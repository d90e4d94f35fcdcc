#include "design/sparse_product.hpp"

#include "kernels/cpu/simd.hpp"

namespace fewsense {

template <class Isa>
void sparse_product_kernel(Isa, const std::int32_t* columns, const double* values, Index size,
                           MatrixView<const double> weights, double* sums) {
  // Four cells at a time, so that the sums are read and written a quarter as often.
  const auto weights_of = [&](Index k) { return weights.data + columns[k] * weights.stride; };
  Index k = 0;
  for (; k + 4 <= size; k += 4) {
    const double* const a = weights_of(k);
    const double* const b = weights_of(k + 1);
    const double* const c = weights_of(k + 2);
    const double* const d = weights_of(k + 3);
    const double* const v = values + k;
    double* __restrict const out = sums;
    for (Index i = 0; i < weights.cols; ++i) {
      out[i] += (v[0] * a[i] + v[1] * b[i]) + (v[2] * c[i] + v[3] * d[i]);
    }
  }
  for (; k < size; ++k) {
    for (Index i = 0; i < weights.cols; ++i) sums[i] += values[k] * weights_of(k)[i];
  }
}

template void sparse_product_kernel(ThisIsa, const std::int32_t*, const double*, Index,
                                    MatrixView<const double>, double*);

}  // namespace fewsense
