#pragma once

#include <span>
#include <string>
#include <vector>

#include "fewsense/counts.hpp"

namespace fewsense::counts {

/// Refuses options that are out of range, limits that cannot all hold, and given masks that break
/// them. Sets `n_masks` to the number of any masks given.
void check_mask_options(MaskOptions& options, const Examples& examples);

/// Sets a design's measurements, and warns of any mask that is empty. No masks means all columns.
void set_masks(Design& design, ByteMatrix masks, std::vector<double> column_means);

/// The one way in which every method's masks come to obey the limits.
class Pools {
 public:
  /// A column whose total is zero is used only if it is included.
  Pools(const PoolLimits& limits, Index n_masks, std::span<const double> column_totals);

  Index n_masks() const { return n_masks_; }
  Index n_columns() const { return std::ssize(totals_); }
  bool usable(Index column) const { return totals_[column] > 0; }
  /// Whether a limit caps how many cells are on.
  bool capped() const;

  /// columns x masks: the cells with the greatest positive `priority` that fit. The caps run
  /// geometrically from none at a `tightness` of 0 to the limits at 1.
  ByteMatrix keep(const FloatMatrix& priority, double tightness) const;
  /// The final masks x columns: `keep` at the limits, with a column for each mask left empty.
  ByteMatrix finish(const FloatMatrix& priority) const;

 private:
  class Assignment;
  Assignment assign(const FloatMatrix& priority, double tightness) const;

  Index n_masks_;
  /// Zero for an excluded column.
  std::vector<double> totals_;
  std::vector<Index> included_;
  Index masks_per_column_;
  Index columns_per_mask_;
  Index columns_in_all_;
};

}  // namespace fewsense::counts
