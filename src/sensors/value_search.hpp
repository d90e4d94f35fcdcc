// Choosing the sensors that tell most of some quantities.
#pragma once

#include <vector>

#include "sensors/value_choice.hpp"

namespace fewsense::sensors {

/// A design for each tuning fold and last for all the rows, and how those of the folds did.
struct ValueProposal {
  std::vector<Ranking> rankings;
  ValueChoice choice;
};

/// Repeats the whole search in each fold, so that the held-out rows judge it fairly.
ValueProposal search_for_values(Problem& problem, const Matrix& scores, bool is_field,
                                Summary& summary);

}  // namespace fewsense::sensors
