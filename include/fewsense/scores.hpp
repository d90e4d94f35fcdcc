#pragma once

// Scores of answers that are already to hand. evaluation.hpp scores whole designs.

#include <span>

#include "fewsense/context.hpp"
#include "fewsense/data.hpp"

namespace fewsense {

/// The share of rows, or of their weights if there are any, whose prediction is their label.
double accuracy(std::span<const int> labels, std::span<const int> predicted,
                std::span<const double> weights = {});

/// Counts of rows: true classes x predicted classes.
Matrix confusion_matrix(std::span<const int> labels, std::span<const int> predicted,
                        Index n_classes);

/// The mean log-probability, in nats, of the held-out words (documents x words) when each
/// document's word rates are its `amounts` (documents x topics) times `components` (topics x
/// words).
double predictive_log_likelihood(const Matrix& amounts, const Matrix& components,
                                 const Data& held_out, const Context& context = {});

/// The mean over documents of KL(reference || estimate), in nats, once each row of topic amounts is
/// scaled to sum to 1. A row of zeros counts as an even mixture.
double topic_divergence(const Matrix& reference, const Matrix& estimate);

struct ErrorBounds {
  double least = 0;
  double most = 1;
};

/// The range of the best decoder's error rate, given I(class; readings) in nats and the classes'
/// weights. The bounds are Fano's, and Hellman and Raviv's.
ErrorBounds class_error_bounds(double information, std::span<const double> class_weights);

/// The least summed squared error of any decoder, given I(signal; readings) and the signal's
/// differential entropy, both in nats.
double least_squared_error(double information, double entropy, Index n_dimensions = 1);

}  // namespace fewsense
