#pragma once

#include <cstdint>
#include <span>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// For one sparse row of counts x with rates r_k = weights · factors[indices[k]], sets
/// pull = Σ_k (x_k / r_k) factors[indices[k]], and leaves r in `rates`. The width is padded.
template <class Isa>
void sparse_pull_kernel(Isa isa, std::span<const std::int32_t> indices, const float* counts,
                        MatrixView<const float> factors, const float* weights, float* pull,
                        float* rates);

/// weights = next_weight(weights, pull, scales), over a padded width.
template <class Isa>
void next_weights_kernel(Isa isa, Index width, const float* pull, const float* scales, float shape,
                         bool geometric, float* weights);

}  // namespace fewsense
