#pragma once

// Designs that read every column, as the baseline for those that read a few.

#include <memory>
#include <vector>

#include "sensors/decoders.hpp"
#include "sensors/study.hpp"

namespace fewsense::sensors {

/// Whether the design reads too many columns for a decoder that relates each to every other.
bool needs_reduction(const Study& study);

/// Stands a few sums in for all the allowed columns: their leading modes, which ignore the answer,
/// and some single columns that the answer depends on, chosen again in each fold.
class Reduction {
 public:
  Reduction(const Study& study, Index n_modes, Index n_single_columns);

  /// For each tuning fold, or one for them all.
  std::span<const Readings> in_folds() const;
  const Readings& in_all_rows() const { return readings_.back(); }
  /// The decoder of the columns, from one of the sums. A field takes its live readings as they are.
  std::shared_ptr<const Decoder> around(std::shared_ptr<const InputDecoder> inner,
                                        bool is_field) const;

 private:
  const Study& study_;
  FloatMatrix directions_;
  std::vector<Index> single_columns_;
  std::vector<Readings> readings_;
};

/// Sets the design's measurements to every column, or to those that are not excluded.
void record_everything(const Study& study, Design& design);

}  // namespace fewsense::sensors
