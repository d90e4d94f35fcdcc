#pragma once

#include <span>
#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/data.hpp"

namespace fewsense {

/// Whether, among the given rows, one is clearly nearer to the next of its class than to any other
/// of its class; or, with targets, nearer to the next row than to that with the nearest target.
bool neighbours_are_alike(const Examples& examples, std::span<const Index> rows,
                          const Context& context);

/// Each row's group: the fifth of its class that it lies in, in the table's order. A run of rows of
/// one class stays whole, unless it is most of the class.
std::vector<Index> blocks_of_neighbours(const Examples& examples);

}  // namespace fewsense
