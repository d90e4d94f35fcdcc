#pragma once

#include <span>
#include <vector>

#include "counts/count_table.hpp"
#include "fewsense/counts.hpp"

namespace fewsense::counts {

/// The one way in which every method's masks come to obey the limits.
class Pools {
 public:
  class Assignment;

  /// Without `n_masks`, the masks are single columns, as many as the budget buys. A column with no
  /// counts is used only if it is included, and so is a rare one where others could have its place.
  Pools(const PoolLimits& limits, std::optional<Index> n_masks, const Totals& totals);

  /// The most, if the budget decides.
  Index n_masks() const { return n_masks_; }
  Index n_columns() const { return std::ssize(means_); }
  bool usable(Index column) const { return usable_[column] != 0; }
  const std::vector<Index>& included() const { return included_; }
  /// Whether each mask is one column.
  bool is_panel() const { return columns_per_mask_ == 1; }
  /// Whether a limit caps how many cells are on.
  bool capped() const;
  /// Whether there is a `max_mean_count` or a `budget`.
  bool has_allowance() const { return !allowances_.empty(); }
  /// Whether there is the first.
  bool is_crowded() const { return has_allowance() && allowances_.front().each_time; }
  /// The most columns that the masks can hold.
  Index n_places() const { return std::min(columns_in_all_, n_masks_ * columns_per_mask_); }
  /// The shares of `max_mean_count` and of `budget` that a column takes, added.
  double load(Index column) const;

  /// Rising: the `count` usable columns of greatest merit for their load, and any that the limits
  /// may need.
  std::vector<Index> shortlist(std::vector<double> merits, Index count) const;
  /// The same limits on a shortlist, whose columns are numbered from 0.
  Pools among(std::span<const Index> columns) const;
  /// So many single columns, with the same ones included and excluded. There must be no allowance.
  Pools as_panel(Index count) const;

  /// columns x masks: the cells with the greatest positive `priority` that fit. The limits run
  /// geometrically from none at a `tightness` of 0 to themselves at 1.
  ByteMatrix keep(const FloatMatrix& priority, double tightness) const;
  /// The final masks x columns: `keep` at the limits. A mask that is empty or a copy gets a column
  /// of its own, or is left out if there is none.
  ByteMatrix finish(const FloatMatrix& priority) const;

 private:
  /// A sum over the masks that must stay within a limit.
  struct Allowance {
    std::vector<double> prices;
    double limit;
    /// Whether a column is paid for in each mask that holds it, or once.
    bool each_time;
  };

  Assignment assign(const FloatMatrix& priority, double tightness) const;
  /// The included columns, and then the cheapest up to `count`.
  std::vector<Index> cheapest(Index count) const;

  std::vector<double> means_;
  std::vector<std::uint8_t> usable_;
  std::vector<Index> included_;
  std::vector<Allowance> allowances_;
  /// Columns whose price is held back for the masks that are still empty.
  std::vector<Index> reserve_;
  bool sized_by_budget_;
  Index n_masks_ = 0;
  Index masks_per_column_ = 1;
  Index columns_per_mask_ = 1;
  Index columns_in_all_ = 0;
};

/// Cells that are on, which `add` keeps within the limits.
class Pools::Assignment {
 public:
  explicit Assignment(const Pools& pools, double tightness = 1);

  bool fits(Index column, Index mask) const;
  /// Returns whether it fits.
  bool add(Index column, Index mask);

 private:
  friend Pools;
  void change(Index column, Index mask, int by);
  /// The column of the reserve that this cell makes needless, or the reserve's end.
  std::vector<Index>::const_iterator released_by(Index column, Index mask) const;

  const Pools& pools_;
  ByteMatrix cells_;
  std::vector<Index> column_sizes_;
  std::vector<Index> mask_sizes_;
  Index per_column_;
  Index per_mask_;
  Index columns_left_;
  std::vector<Index> reserve_;
  /// Of each allowance, less the reserve's price.
  std::vector<double> left_;
};

/// None if the masks are given, or every column is read.
std::optional<Pools> pools_to_design(const MaskOptions& options, const Totals& totals);

/// Rising: the columns that are in any of masks x columns.
std::vector<Index> used_columns(const ByteMatrix& masks);

/// Masks of a shortlist, as masks of all `n_columns`.
ByteMatrix widened_masks(const ByteMatrix& masks, std::span<const Index> columns, Index n_columns);

}  // namespace fewsense::counts
