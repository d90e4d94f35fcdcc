#pragma once

#include <span>
#include <vector>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// The rows in order, each as many times as its weight asks. Small whole weights are taken as they
/// are. Others are scaled to `mean_copies` and rounded, with each remainder carried to the next
/// row.
std::vector<Index> repeated_by_weight(std::span<const double> weights, double mean_copies);

}  // namespace fewsense
