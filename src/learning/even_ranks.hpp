#pragma once

#include "learning/normal_scores.hpp"

namespace fewsense {

/// A rising map of each input to its rank among these samples, with mean 0 and variance 1. Equal
/// values share their middle rank, so a gap opens beside a common one, such as a blank pixel's 0.
/// Unlike normal scores, ranks do not stretch the tails, which suits models that go by distance.
NormalScores even_ranks(MatrixView<const double> inputs);

}  // namespace fewsense
