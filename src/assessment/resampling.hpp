#pragma once

// The splits on which designs are judged. They differ from those that a method tunes itself on.

#include <cstdint>
#include <vector>

#include "evaluation/splits.hpp"

namespace fewsense {

/// Split `number` of an endless series: five folds, then five of another shuffle, and so on. A time
/// series has only `max_time_splits`: its last tenths, each trained on the rows before it.
/// Refuses examples that are too few to hold any out.
Split outer_split(const Examples& examples, int number, std::uint64_t seed);

/// The same for spectra: the `replicate_folds` of one shuffle after another.
Split replicate_split(const Examples& references, int number, std::uint64_t seed);

constexpr int max_time_splits = 5;
constexpr int max_replicate_splits = 5;

/// The correlation between two splits' scores, as `Clusters` takes it.
double split_overlap(const Examples& examples);

/// Few enough to keep the time in proportion to a fit's, and enough to test about 700 rows and 30
/// subjects.
int default_split_count(const Examples& examples, std::uint64_t seed);

/// `count` of the given rows: the latest of a time series, else whole subjects, else a like share
/// of each class. Smaller selections lie within larger ones.
std::vector<Index> fewer_rows(const Examples& examples, const std::vector<Index>& rows, Index count,
                              std::uint64_t seed);

}  // namespace fewsense
