#pragma once

#include "fewsense/context.hpp"
#include "fewsense/data.hpp"

namespace fewsense {

/// rows x weightsᵀ, for weights of shape sums x columns. Sparse rows cost only their non-zeros.
Matrix weighted_sums(const Data& rows, const Matrix& weights, const Context& context);

}  // namespace fewsense
