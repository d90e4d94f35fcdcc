#pragma once

// Designs that read every column, as the baseline for those that read a few.

#include <memory>
#include <vector>

#include "sensors/problem.hpp"

namespace fewsense::sensors {

/// Whether the design reads too many columns for a decoder that relates each to every other.
bool needs_reduction(const Problem& problem);

/// Stands a few sums in for all the allowed columns: their leading modes, which ignore the answer,
/// and unless they are a field some single columns that the answer depends on, chosen again in each
/// fold.
class ReducedReadings {
 public:
  ReducedReadings(Problem& problem, bool is_field);

  /// For each tuning fold, or one for them all.
  std::span<const Readings> in_folds() const;
  const Readings& in_all_rows() const { return readings_.back(); }
  /// The decoder of the columns, from the stages for the sums. A field takes its live readings as
  /// they are, as far as their noise allows.
  std::shared_ptr<const Decoder> decoder(Stages stages) const;

 private:
  const Problem& problem_;
  bool is_field_;
  FloatMatrix directions_;
  std::vector<Index> single_columns_;
  std::vector<Readings> readings_;
};

/// Sets the design's measurements to every column, or to those that are not excluded.
void record_everything(const Problem& problem, Design& design);

}  // namespace fewsense::sensors
