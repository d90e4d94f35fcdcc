#pragma once

#include <optional>

#include "core/examples.hpp"
#include "fewsense/context.hpp"
#include "fewsense/data.hpp"

namespace fewsense {

/// rows x weightsᵀ, for weights of shape sums x columns. Sparse rows cost only their non-zeros.
Matrix weighted_sums(const Data& rows, const Matrix& weights, const Context& context);

/// The same, or nothing if a cell breaks the rule, in one pass over the rows.
std::optional<Matrix> sums_if_all_obey(const Data& rows, const Matrix& weights, ValueRule rule,
                                       const Context& context);

/// Makes again the sums that a missing cell has spoiled, with that cell at its column's mean.
void fill_spoiled_sums(const Data& rows, const Matrix& weights, std::span<const double> means,
                       Matrix& sums, const Context& context);

/// What a catalogue's candidates read: weighted sums that are missing only if a cell that they
/// weigh is. Refuses infinities; the names serve only that message.
Matrix candidate_readings(const Data& rows, const Matrix& weights, const Context& context,
                          std::span<const std::string> column_names);

}  // namespace fewsense
