#pragma once

#include "kernels/operation.hpp"

namespace fewsense {

/// Runs rows [begin, end) of an operation.
template <class Isa>
void run_rows(Isa isa, const Operation& operation, Index begin, Index end);

}  // namespace fewsense
