#pragma once

#include "learning/normal_scores.hpp"

namespace fewsense {

/// A rising map of each input to the mean of its rank among these samples and its clipped value,
/// each standardised. Equal values share their middle rank, so a gap opens beside a common one,
/// such as a blank pixel's 0. Ranks tame the tails, which suits models that go by distance, and the
/// value keeps the gaps between clusters, which ranks alone would close.
NormalScores even_ranks(MatrixView<const double> inputs);

}  // namespace fewsense
