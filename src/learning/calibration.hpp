#pragma once

#include <span>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// The factor on held-out scores (samples x classes) whose softmax gives the labels the greatest
/// likelihood. As in Platt's method the labels are softened by one imagined mistake, so that a few
/// rows without a mistake do not claim certainty. Returns 1 if there are no rows.
double calibration_factor(MatrixView<const double> scores, std::span<const int> labels);

/// The mean of -log softmax(factor * scores) at the labels, in nats.
double cross_entropy(MatrixView<const double> scores, std::span<const int> labels,
                     double factor = 1);

}  // namespace fewsense
