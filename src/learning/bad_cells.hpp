#pragma once

#include <string>
#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/data.hpp"

namespace fewsense {

/// The examples with their missing codes and wild cells reading as NaN, in rows and targets alike,
/// and a warning that names them. No cell is copied.
///
/// A cell is suspect if a gap, wider than the tail of the rest can explain, parts it from its
/// column. It is a code if it is all nines, or the same in several columns. Any other is kept if
/// its rows also stand out in their labels or in another column, for then it is signal.
Examples without_bad_cells(const Examples& examples, const Context& context,
                           std::vector<std::string>& warnings);

}  // namespace fewsense
