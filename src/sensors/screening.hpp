// Finding, in a table too wide to hold, the columns that the search should see.
#pragma once

#include <memory>

#include "sensors/pool.hpp"

namespace fewsense::sensors {

/// A pool of every allowed device if they fit, and otherwise of those that two passes over the
/// table find promising. No row but those given has any part in it.
std::unique_ptr<Pool> gather_pool(const Problem& problem, std::span<const Index> rows);

/// One for the training rows of each tuning fold, and last one for all the rows.
std::vector<std::unique_ptr<Pool>> gather_pools(Problem& problem, bool with_all_rows = true);

}  // namespace fewsense::sensors
