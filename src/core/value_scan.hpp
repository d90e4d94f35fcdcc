#pragma once

#include "core/examples.hpp"

namespace fewsense {

/// Whether every cell obeys the rule, at the speed of memory. `check_values` says which does not.
bool all_obey(MatrixView<const double> cells, ValueRule rule);

template <class Isa>
bool all_obey_kernel(Isa isa, const double* values, Index size, ValueRule rule);

}  // namespace fewsense
