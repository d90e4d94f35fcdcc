#pragma once

#include <span>
#include <vector>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// The factor on held-out scores (samples x classes) whose softmax gives the labels the greatest
/// likelihood. As in Platt's method the labels are softened by one imagined mistake, so that a few
/// rows without a mistake do not claim certainty. Returns 1 if there are no rows.
/// Any `offsets` are added after the factor: with log priors, worthless scores leave the priors.
double calibration_factor(MatrixView<const double> scores, std::span<const int> labels,
                          std::span<const double> offsets = {});

/// The log priors: each class's share of the labels. That of a class with none is finite, but tiny.
std::vector<double> class_log_priors(std::span<const int> labels, Index n_classes);

/// Each row's -log softmax(factor * scores + offsets) at its label, in nats, and their mean.
std::vector<double> cross_entropies(MatrixView<const double> scores, std::span<const int> labels,
                                    double factor = 1, std::span<const double> offsets = {});
double cross_entropy(MatrixView<const double> scores, std::span<const int> labels,
                     double factor = 1, std::span<const double> offsets = {});

}  // namespace fewsense
