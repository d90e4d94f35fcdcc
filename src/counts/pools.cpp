#include "counts/pools.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "core/order.hpp"
#include "core/require.hpp"
#include "counts/mask_options.hpp"
#include "counts/settings.hpp"

namespace fewsense::counts {
namespace {

double price_of(std::span<const double> prices, std::span<const Index> columns) {
  double sum = 0;
  for (const Index column : columns) sum += prices[column];
  return sum;
}

}  // namespace

Pools::Assignment::Assignment(const Pools& pools, double tightness)
    : pools_(pools),
      cells_(pools.n_columns(), pools.n_masks_),
      column_sizes_(pools.n_columns()),
      mask_sizes_(pools.n_masks_),
      reserve_(pools.reserve_) {
  const auto eased = [&](auto limit, auto loosest) {
    return std::max(limit, decltype(limit)(std::pow(double(limit), tightness) *
                                           std::pow(double(loosest), 1 - tightness)));
  };
  per_column_ = eased(pools.masks_per_column_, pools.n_masks_);
  per_mask_ = eased(pools.columns_per_mask_, pools.n_columns());
  columns_left_ = eased(pools.columns_in_all_, pools.n_columns());
  for (const auto& [prices, limit, each_time] : pools.allowances_) {
    const double all = std::reduce(prices.begin(), prices.end());
    left_.push_back(eased(limit, each_time ? all * double(pools.n_masks_) : all) * rounding_slack -
                    price_of(prices, reserve_));
  }
}

std::vector<Index>::const_iterator Pools::Assignment::released_by(Index column, Index mask) const {
  const bool fills = mask_sizes_[mask] == 0 && !reserve_.empty();
  return std::find(reserve_.begin(), reserve_.end() - Index(fills), column);
}

bool Pools::Assignment::fits(Index column, Index mask) const {
  const bool is_new = column_sizes_[column] == 0;
  if (cells_(column, mask) != 0 || column_sizes_[column] >= per_column_ ||
      mask_sizes_[mask] >= per_mask_ || (is_new && columns_left_ == 0)) {
    return false;
  }
  for (std::size_t k = 0; k < left_.size(); ++k) {
    const auto& [prices, limit, each_time] = pools_.allowances_[k];
    const auto released = released_by(column, mask);
    const double room = left_[k] + (released != reserve_.end() ? prices[*released] : 0);
    if ((is_new || each_time) && prices[column] > room) return false;
  }
  return true;
}

void Pools::Assignment::change(Index column, Index mask, int by) {
  const bool is_only_use = column_sizes_[column] == Index(by < 0);
  cells_(column, mask) = std::uint8_t(by > 0);
  column_sizes_[column] += by;
  mask_sizes_[mask] += by;
  if (is_only_use) columns_left_ -= by;
  for (std::size_t k = 0; k < left_.size(); ++k) {
    const Allowance& allowance = pools_.allowances_[k];
    if (is_only_use || allowance.each_time) left_[k] -= by * allowance.prices[column];
  }
}

bool Pools::Assignment::add(Index column, Index mask) {
  if (!fits(column, mask)) return false;
  if (const auto released = released_by(column, mask); released != reserve_.end()) {
    for (std::size_t k = 0; k < left_.size(); ++k) {
      left_[k] += pools_.allowances_[k].prices[*released];
    }
    reserve_.erase(released);
  }
  change(column, mask, 1);
  return true;
}

Pools::Pools(const PoolLimits& limits, std::optional<Index> n_masks, const Totals& totals)
    : means_(totals.column_means()), usable_(means_.size()), sized_by_budget_(!n_masks) {
  for (const Index column : limits.include) {
    if (std::ranges::count(included_, column) == 0) included_.push_back(column);
  }
  if (limits.max_mean_count) allowances_.push_back({means_, *limits.max_mean_count, true});
  if (limits.budget) allowances_.push_back({limits.costs, *limits.budget, false});
  if (limits.budget && limits.costs.size() == 1) {
    allowances_.back().prices.resize(n_columns(), limits.costs[0]);
  }
  columns_in_all_ = std::min(n_columns(), limits.max_columns.value_or(n_columns()));
  n_masks_ = n_masks.value_or(std::min(columns_in_all_, most_masks(n_columns())));
  if (n_masks) {
    columns_per_mask_ = std::min(n_columns(), limits.max_columns_per_mask.value_or(n_columns()));
  }
  if (!is_panel()) {
    masks_per_column_ = std::min(n_masks_, limits.max_masks_per_column.value_or(n_masks_));
  }

  const auto allow_if_seen_in = [&](double n_rows) {
    for (Index j = 0; j < n_columns(); ++j) usable_[j] = std::uint8_t(totals.n_seen[j] >= n_rows);
    for (const Index column : limits.exclude) usable_[column] = 0;
    return std::ranges::count(usable_, 1);
  };
  const double enough = std::clamp(settings.least_share_seen * double(totals.of_rows.size()), 1.0,
                                   settings.least_rows_seen);
  const bool is_contested = n_places() < n_columns() || has_allowance();
  if (!is_contested || allow_if_seen_in(enough) < n_masks.value_or(1)) allow_if_seen_in(1);

  reserve_ = cheapest(std::min(n_masks_, columns_in_all_));
  require(!reserve_.empty(), "exclude leaves no column that has a count");
  const auto affords = [&](std::span<const Index> columns) {
    return std::ranges::all_of(allowances_, [&](const Allowance& allowance) {
      return price_of(allowance.prices, columns) <= allowance.limit * rounding_slack;
    });
  };
  const std::size_t least = std::max<std::size_t>(1, included_.size());
  while (sized_by_budget_ && reserve_.size() > least && !affords(reserve_)) reserve_.pop_back();
  for (const auto& [prices, limit, each_time] : allowances_) {
    const double price = price_of(prices, reserve_);
    require(price <= limit * rounding_slack, each_time ? "max_mean_count is " : "budget is ", limit,
            ", but the ", reserve_.size(), each_time ? " faintest" : " cheapest",
            " columns that the masks", included_.empty() ? "" : " and include", " need come to ",
            price);
  }
  if (sized_by_budget_) n_masks_ = std::ssize(reserve_);
  if (sized_by_budget_ || allowances_.empty()) reserve_.clear();
}

std::vector<Index> Pools::cheapest(Index count) const {
  std::vector<double> thrift(n_columns(), -HUGE_VAL);
  for (Index j = 0; j < n_columns(); ++j) {
    if (usable(j)) thrift[j] = allowances_.empty() ? means_[j] : -load(j);
  }
  for (const Index column : included_) thrift[column] = HUGE_VAL;
  std::vector<Index> columns = top_indices(thrift, std::max(count, std::ssize(included_)));
  std::erase_if(columns, [&](Index column) { return thrift[column] == -HUGE_VAL; });
  return columns;
}

bool Pools::capped() const {
  return masks_per_column_ < n_masks_ || has_allowance() ||
         std::min(columns_per_mask_, columns_in_all_) < n_columns();
}

double Pools::load(Index column) const {
  double sum = 0;
  for (const Allowance& allowance : allowances_) {
    sum += allowance.prices[column] / std::max(allowance.limit, 1e-100);
  }
  return sum;
}

std::vector<Index> Pools::shortlist(std::vector<double> merits, Index count) const {
  for (Index j = 0; j < n_columns(); ++j) {
    merits[j] = usable(j) ? merits[j] / (1 + double(n_masks_) * load(j)) : -HUGE_VAL;
  }
  const std::vector<Index> needed = cheapest(n_masks_);
  std::set<Index> columns(needed.begin(), needed.end());
  for (const Index column : top_indices(merits, count)) {
    if (usable(column)) columns.insert(column);
  }
  return {columns.begin(), columns.end()};
}

Pools Pools::among(std::span<const Index> columns) const {
  Pools few = *this;
  few.means_ = elements_at(means_, columns);
  few.usable_ = elements_at(usable_, columns);
  for (Allowance& allowance : few.allowances_) {
    allowance.prices = elements_at(allowance.prices, columns);
  }
  for (auto* list : {&few.included_, &few.reserve_}) {
    for (Index& column : *list)
      column = std::ranges::lower_bound(columns, column) - columns.begin();
  }
  few.columns_in_all_ = std::min(columns_in_all_, few.n_columns());
  few.columns_per_mask_ = std::min(columns_per_mask_, few.n_columns());
  return few;
}

Pools Pools::as_panel(Index count) const {
  Pools panel = *this;
  panel.n_masks_ = panel.columns_in_all_ = std::min(count, n_columns());
  panel.masks_per_column_ = panel.columns_per_mask_ = 1;
  return panel;
}

Pools::Assignment Pools::assign(const FloatMatrix& priority, double tightness) const {
  Assignment on(*this, tightness);
  // As in filling a knapsack, a cell's worth, which is its priority squared, is set against its
  // share of all the limits.
  std::vector<float> thrift(n_columns());
  std::vector<double> column_priority(n_columns());
  for (Index j = 0; j < n_columns(); ++j) {
    thrift[j] = usable(j) ? float(1 / std::sqrt(1 + double(n_places()) * load(j))) : 0;
    for (Index i = 0; i < n_masks_; ++i) column_priority[j] += thrift[j] * priority(j, i);
  }
  for (const Index j : included_) {
    column_priority[j] = HUGE_VAL;
    for (const Index i : top_indices(priority.row(j).first(n_masks_), n_masks_)) {
      if (on.column_sizes_[j] == 0) on.add(j, i);
    }
  }

  std::vector<std::pair<float, Index>> cells;
  for (const Index j : top_indices(column_priority, on.columns_left_ + std::ssize(included_))) {
    for (Index i = 0; i < n_masks_; ++i) {
      const float worth = thrift[j] * priority(j, i);
      if (worth > 0) cells.emplace_back(-worth, j * n_masks_ + i);
    }
  }
  if (capped()) std::ranges::sort(cells);
  for (const auto& [_, cell] : cells) on.add(cell / n_masks_, cell % n_masks_);
  return on;
}

ByteMatrix Pools::keep(const FloatMatrix& priority, double tightness) const {
  return assign(priority, tightness).cells_;
}

ByteMatrix Pools::finish(const FloatMatrix& priority) const {
  Assignment on = assign(priority, 1);
  std::vector<std::vector<Index>> members(n_masks_);
  for (Index j = 0; j < n_columns(); ++j) {
    for (Index i = 0; i < n_masks_; ++i) {
      if (on.cells_(j, i) != 0) members[i].push_back(j);
    }
  }
  std::set<std::vector<Index>> different;
  for (Index i = 0; i < n_masks_; ++i) {
    if (different.insert(members[i]).second) continue;
    for (const Index column : std::exchange(members[i], {})) on.change(column, i, -1);
  }
  const std::vector<Index> commonest = top_indices(means_, n_columns());
  auto next = commonest.begin();
  for (Index i = 0; i < n_masks_ && !sized_by_budget_; ++i) {
    for (; members[i].empty() && next != commonest.end(); ++next) {
      if (usable(*next) && !different.contains({*next}) && on.add(*next, i)) members[i] = {*next};
    }
  }
  std::erase(members, std::vector<Index>());
  // A budget that nothing was worth spending on still buys one column.
  if (members.empty()) members.push_back(cheapest(1));
  ByteMatrix masks(std::ssize(members), n_columns());
  for (Index i = 0; i < masks.rows(); ++i) {
    for (const Index column : members[i]) masks(i, column) = 1;
  }
  return masks;
}

std::optional<Pools> pools_to_design(const MaskOptions& options, const Totals& totals) {
  if (!has_masks(options) || !options.masks.empty()) return {};
  return Pools(options.limits, options.n_masks, totals);
}

std::vector<Index> used_columns(const ByteMatrix& masks) {
  std::vector<std::uint8_t> is_used(masks.cols());
  for (Index i = 0; i < masks.rows(); ++i) {
    std::ranges::transform(is_used, masks.row(i), is_used.begin(), std::bit_or());
  }
  std::vector<Index> used;
  for (Index j = 0; j < masks.cols(); ++j) {
    if (is_used[j] != 0) used.push_back(j);
  }
  return used;
}

ByteMatrix widened_masks(const ByteMatrix& masks, std::span<const Index> columns, Index n_columns) {
  ByteMatrix wide(masks.rows(), n_columns);
  for (Index i = 0; i < masks.rows(); ++i) {
    for (Index j = 0; j < masks.cols(); ++j) wide(i, columns[j]) = masks(i, j);
  }
  return wide;
}

}  // namespace fewsense::counts
