#pragma once

#include <span>
#include <vector>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// A value for each row, whose mean is the area under the ROC curve of one class against the rest,
/// averaged over the classes that occur, and whose spread gives that area the variance of DeLong,
/// DeLong and Clarke-Pearson (1988). Empty if only one class occurs.
std::vector<double> roc_area_terms(const Matrix& probabilities, std::span<const int> labels);

}  // namespace fewsense
