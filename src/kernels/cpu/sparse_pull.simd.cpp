#include "kernels/cpu/sparse_pull.hpp"

#include <algorithm>

#include "kernels/cpu/simd.hpp"
#include "kernels/topic_posterior.hpp"

namespace fewsense {
namespace {

// Several entries at once hide the latency of fetching their rows, and of each sum and division.
template <Index n_entries>
FEWSENSE_SHARED void pull_entries(const std::int32_t* indices, const float* counts,
                                  MatrixView<const float> factors, const float* weights,
                                  float* pull, float* rates) {
  using V = Lanes<float>;
  const float* rows[n_entries];
  V terms[n_entries];
  for (Index k = 0; k < n_entries; ++k) {
    rows[k] = factors.row(indices[k]).data();
    terms[k] = V(0);
  }
  for (Index t = 0; t < factors.cols; t += lane_count<V>) {
    for (Index k = 0; k < n_entries; ++k) terms[k] += load<V>(weights + t) * load<V>(rows[k] + t);
  }
  for (Index k = 0; k < n_entries; ++k) {
    rates[k] = sum_lanes(terms[k]) + 1e-30F;
    terms[k] = V(counts[k] / rates[k]);
  }
  for (Index t = 0; t < factors.cols; t += lane_count<V>) {
    V sum = load<V>(pull + t);
    for (Index k = 0; k < n_entries; ++k) sum += terms[k] * load<V>(rows[k] + t);
    store(pull + t, sum);
  }
}

}  // namespace

template <class Isa>
void sparse_pull_kernel(Isa, std::span<const std::int32_t> indices, const float* counts,
                        MatrixView<const float> factors, const float* weights, float* pull,
                        float* rates) {
  constexpr Index group = 8;
  std::fill_n(pull, factors.cols, 0.0F);
  const Index n = std::ssize(indices);
  Index k = 0;
  for (; k + group <= n; k += group) {
    pull_entries<group>(&indices[k], counts + k, factors, weights, pull, rates + k);
  }
  for (; k < n; ++k) pull_entries<1>(&indices[k], counts + k, factors, weights, pull, rates + k);
}

template <class Isa>
void next_weights_kernel(Isa, Index width, const float* pull, const float* scales, float shape,
                         bool geometric, float* weights) {
  using V = Lanes<float>;
  for (Index t = 0; t < width; t += lane_count<V>) {
    store(weights + t, next_weight(load<V>(weights + t), load<V>(pull + t), load<V>(scales + t),
                                   shape, geometric));
  }
}

template void sparse_pull_kernel(ThisIsa, std::span<const std::int32_t>, const float*,
                                 MatrixView<const float>, const float*, float*, float*);
template void next_weights_kernel(ThisIsa, Index, const float*, const float*, float, bool, float*);

}  // namespace fewsense
