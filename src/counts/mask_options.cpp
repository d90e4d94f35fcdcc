#include "counts/mask_options.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/columns.hpp"
#include "core/examples.hpp"
#include "core/require.hpp"

namespace fewsense::counts {
namespace {

void check_allowances(const PoolLimits& limits, const Examples& examples) {
  const Index n_costs = std::ssize(limits.costs);
  require(n_costs <= 1 || n_costs == examples.rows.cols(), "there are ", n_costs, " costs for ",
          examples.rows.cols(), " columns");
  for (Index j = 0; j < n_costs; ++j) {
    if (limits.costs[j] >= 0 && std::isfinite(limits.costs[j])) continue;
    refuse("costs has ", limits.costs[j], " for ", column_text(examples.column_names, j),
           ", but each must be finite and not negative");
  }
  require(!limits.budget || n_costs > 0, "budget needs costs");
  require_between("budget", limits.budget.value_or(0), 0, 1e300);
  require_between("max_mean_count", limits.max_mean_count.value_or(0), 0, 1e300);
}

void check_limits(const PoolLimits& limits, std::optional<Index> n_masks,
                  const Examples& examples) {
  const Index n_columns = examples.rows.cols();
  check_columns("include", limits.include, n_columns);
  check_columns("exclude", limits.exclude, n_columns);
  for (const auto& [name, cap] : {std::pair("max_masks_per_column", limits.max_masks_per_column),
                                  {"max_columns_per_mask", limits.max_columns_per_mask},
                                  {"max_columns", limits.max_columns}}) {
    require(cap.value_or(1) >= 1, name, " is ", cap.value_or(1), ", but must be at least 1");
  }
  const std::set<Index> included(limits.include.begin(), limits.include.end());
  const std::set<Index> excluded(limits.exclude.begin(), limits.exclude.end());
  for (const Index column : included) {
    require(!excluded.contains(column), column_text(examples.column_names, column),
            " is in both include and exclude");
  }
  require(std::ssize(excluded) < n_columns, "exclude leaves no column to measure");
  const Index n_included = std::ssize(included);
  const Index most = limits.max_columns.value_or(n_columns);
  require(n_included <= most, "include names ", n_included, " columns, but max_columns is ", most);
  if (!n_masks) {
    require(limits.budget || (excluded.empty() && most >= n_columns && !limits.max_mean_count),
            "without n_masks or a budget every column is read, which exclude, max_columns and "
            "max_mean_count forbid");
    return;
  }
  const Index per_mask = std::min(n_columns, limits.max_columns_per_mask.value_or(n_columns));
  require(n_included <= *n_masks * per_mask, "include names ", n_included, " columns, but ",
          *n_masks, " masks with max_columns_per_mask of ", per_mask, " cannot hold them");
}

void check_given_masks(const ByteMatrix& masks, const PoolLimits& limits,
                       const Examples& examples) {
  require(masks.cols() == examples.rows.cols(), "masks has ", masks.cols(),
          " columns, but the data has ", examples.rows.cols());
  std::vector<Index> uses(masks.cols());
  for (Index i = 0; i < masks.rows(); ++i) {
    const auto mask = masks.row(i);
    require(std::ranges::max(mask) <= 1, "masks must hold only 0 and 1");
    require(std::ranges::count(mask, 1) <= limits.max_columns_per_mask.value_or(masks.cols()),
            "mask ", i, " of those given breaks max_columns_per_mask");
    for (Index j = 0; j < masks.cols(); ++j) uses[j] += mask[j];
  }
  require(std::ranges::max(uses) <= limits.max_masks_per_column.value_or(masks.rows()),
          "the masks given break max_masks_per_column");
  require(masks.cols() - std::ranges::count(uses, 0) <= limits.max_columns.value_or(masks.cols()),
          "the masks given break max_columns");
  const auto used = [&](Index column) { return uses[column] > 0; };
  require(std::ranges::all_of(limits.include, used), "the masks given break include");
  require(std::ranges::none_of(limits.exclude, used), "the masks given break exclude");
}

}  // namespace

void check_mask_options(MaskOptions& options, const Examples& examples) {
  if (!options.masks.empty()) options.n_masks = options.masks.rows();
  if (options.n_masks) {
    const Index n_columns = examples.rows.cols();
    require_between("n_masks", double(*options.n_masks), 1, max_masks);
    require_between("n_masks times the number of columns", double(*options.n_masks * n_columns), 1,
                    max_mask_cells);
  }
  require_between("efficiency_cv", options.efficiency_cv, 0, 3);
  check_allowances(options.limits, examples);
  check_limits(options.limits, options.n_masks, examples);
  if (!options.masks.empty()) check_given_masks(options.masks, options.limits, examples);
}

}  // namespace fewsense::counts
