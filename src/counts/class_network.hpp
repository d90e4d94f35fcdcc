#pragma once

#include "counts/count_table.hpp"
#include "pipeline/maps.hpp"

namespace fewsense::counts {

/// Scores the classes from the masks' readings, at any depth.
struct ClassNetwork {
  /// Trains on copies of the rows at varied depths, whose columns have the given spreads. The
  /// network takes no more than `room` bytes, if it can.
  static ClassNetwork train(const Examples& examples, const ByteMatrix& masks,
                            std::span<const double> spreads, Index room, const Context& context);

  /// samples x classes: log-likelihoods, before calibration. Also gives the total that each sample
  /// is scaled to.
  Matrix scores(MatrixView<const float> readings, std::vector<double>& totals) const;

  CountShares shares;
  Network network;
};

/// log(1 + count), after each row whose total is over `most_total` is scaled down to that.
Matrix log_counts(MatrixView<const float> readings, double most_total);

}  // namespace fewsense::counts
