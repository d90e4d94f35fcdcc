#pragma once

#include "core/examples.hpp"
#include "fewsense/context.hpp"
#include "fewsense/data.hpp"

namespace fewsense {

/// rows x weightsᵀ, for weights of shape sums x columns. Sparse rows cost only their non-zeros.
Matrix weighted_sums(const Data& rows, const Matrix& weights, const Context& context);

/// The same, refusing the first cell that breaks the rule, in one pass over the rows.
Matrix checked_sums(const Data& rows, const Matrix& weights, ValueRule rule,
                    std::span<const std::string> column_names, const Context& context);

/// Adds one row's weighted sums to `sums`. `by_column` is columns x sums.
void add_sparse_product(const Nonzeros& cells, const Matrix& by_column, std::span<double> sums);

}  // namespace fewsense
