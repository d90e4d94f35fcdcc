#pragma once

#include <string>

#include "kernels/random.hpp"

namespace fewsense {

/// A design file with a few values changed in ways that keep it JSON, and often keep its arrays
/// well formed and its sizes in agreement. The changes are appended to `story`.
std::string mutated(const std::string& text, Random& random, std::string& story);

/// A number that code is apt to mishandle.
double awkward_number(Random& random);

}  // namespace fewsense
