#include "counts/pools.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/order.hpp"

namespace fewsense::counts {

/// Cells that are on, which `add` keeps within three caps.
class Pools::Assignment {
 public:
  Assignment(Index n_columns, Index n_masks, Index per_column, Index per_mask, Index in_all)
      : cells(n_columns, n_masks),
        column_sizes(n_columns),
        mask_sizes(n_masks),
        per_column_(per_column),
        per_mask_(per_mask),
        columns_left_(in_all) {}

  bool fits(Index column, Index mask) const {
    return cells(column, mask) == 0 && column_sizes[column] < per_column_ &&
           mask_sizes[mask] < per_mask_ && (column_sizes[column] > 0 || columns_left_ > 0);
  }

  bool add(Index column, Index mask) {
    if (!fits(column, mask)) return false;
    cells(column, mask) = 1;
    ++mask_sizes[mask];
    if (column_sizes[column]++ == 0) --columns_left_;
    return true;
  }

  ByteMatrix cells;
  std::vector<Index> column_sizes;
  std::vector<Index> mask_sizes;

 private:
  Index per_column_;
  Index per_mask_;
  Index columns_left_;
};

Pools::Pools(const PoolLimits& limits, Index n_masks, std::span<const double> column_totals)
    : n_masks_(n_masks),
      totals_(column_totals.begin(), column_totals.end()),
      included_(limits.include),
      masks_per_column_(std::min(n_masks, limits.max_masks_per_column.value_or(n_masks))),
      columns_per_mask_(std::min(n_columns(), limits.max_columns_per_mask.value_or(n_columns()))),
      columns_in_all_(std::min(n_columns(), limits.max_columns.value_or(n_columns()))) {
  for (const Index column : limits.exclude) totals_[column] = 0;
}

bool Pools::capped() const {
  return masks_per_column_ < n_masks_ || std::min(columns_per_mask_, columns_in_all_) < n_columns();
}

Pools::Assignment Pools::assign(const FloatMatrix& priority, double tightness) const {
  const auto cap = [&](Index limit, Index loosest) {
    return std::max(
        limit, Index(double(limit) * std::pow(double(loosest) / double(limit), 1 - tightness)));
  };
  const Index in_all = cap(columns_in_all_, n_columns());
  Assignment on(n_columns(), n_masks_, cap(masks_per_column_, n_masks_),
                cap(columns_per_mask_, n_columns()), in_all);

  std::vector<double> column_priority(n_columns());
  for (Index j = 0; j < n_columns(); ++j) {
    for (Index i = 0; i < n_masks_ && usable(j); ++i) column_priority[j] += priority(j, i);
  }
  for (const Index j : included_) {
    column_priority[j] = HUGE_VAL;
    for (const Index i : top_indices(priority.row(j).first(n_masks_), n_masks_)) {
      if (on.column_sizes[j] == 0) on.add(j, i);
    }
  }

  std::vector<std::pair<float, Index>> cells;
  for (const Index j : top_indices(column_priority, in_all)) {
    for (Index i = 0; i < n_masks_ && usable(j); ++i) {
      if (priority(j, i) > 0) cells.emplace_back(-priority(j, i), j * n_masks_ + i);
    }
  }
  if (capped()) std::ranges::sort(cells);
  for (const auto& [_, cell] : cells) on.add(cell / n_masks_, cell % n_masks_);
  return on;
}

ByteMatrix Pools::keep(const FloatMatrix& priority, double tightness) const {
  return assign(priority, tightness).cells;
}

ByteMatrix Pools::finish(const FloatMatrix& priority) const {
  Assignment on = assign(priority, 1);
  const std::vector<Index> commonest = top_indices(totals_, n_columns());
  auto next = commonest.begin();
  for (Index i = 0; i < n_masks_; ++i) {
    while (on.mask_sizes[i] == 0 && next != commonest.end() && usable(*next)) on.add(*next++, i);
  }
  return on.cells.transposed();
}

}  // namespace fewsense::counts
