#pragma once

#include <string>

#include "kernels/random.hpp"

namespace fewsense {

/// A design file with a few values changed in ways that keep it JSON, and often keep its arrays
/// well formed and its sizes in agreement. The changes are appended to `story`.
std::string mutated(const std::string& text, Random& random, std::string& story);

/// The text with a few of its characters replaced, added or removed.
std::string mistyped(std::string text, Random& random);

/// A number that code is apt to mishandle.
double awkward_number(Random& random);

}  // namespace fewsense
