#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernels/random.hpp"
#include "learning/normal_scores.hpp"

namespace fewsense::sensors {

/// What some columns read in every row of a problem, centred and scaled, and without gaps.
struct Readings {
  Matrix values;
  /// The known noise's standard deviation, on the same scale.
  std::vector<double> noise;
  Index copies = 1;
  /// Which rows had a cell filled. Empty if none did, and for a field, whose fills are good.
  std::vector<bool> gappy;
  /// The table's columns. Empty if the readings are sums of them.
  std::vector<Index> columns;
  /// Whether normal scores are worth trying, and those that the models see if they are in use.
  bool is_skewed = false;
  std::optional<NormalScores> ranks;
  /// Those that the models see, if that is not all of them.
  std::vector<Index> in_use;

  /// The same, as normal scores if `ranked`.
  Readings transformed(bool ranked) const;
  /// Those of the rows that had no gap, or all of them if that would leave under a quarter.
  std::vector<Index> prefer_whole(std::span<const Index> rows) const;
  /// `copies` of the rows in turn, with the known noise added.
  Matrix as_read(std::span<const Index> rows, Stream stream) const;
  /// The same, of those that are in use.
  Matrix model_inputs(std::span<const Index> rows, Stream stream) const;
};

/// The columns that are skewed or heavy-tailed.
std::vector<Index> skewed_columns(MatrixView<const double> cells);

/// One for each fold, as normal scores if `ranked`.
std::vector<Readings> transformed(std::span<const Readings> readings, bool ranked);

}  // namespace fewsense::sensors
