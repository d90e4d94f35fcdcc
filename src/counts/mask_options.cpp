#include <algorithm>
#include <numeric>
#include <set>

#include "core/columns.hpp"
#include "core/examples.hpp"
#include "core/require.hpp"
#include "counts/pools.hpp"

namespace fewsense::counts {
namespace {

constexpr Index max_masks = 4096;
constexpr double max_mask_cells = 2e8;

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
    require(excluded.empty() && most >= n_columns,
            "without n_masks every column is read, which exclude and max_columns forbid");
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
  check_limits(options.limits, options.n_masks, examples);
  if (!options.masks.empty()) check_given_masks(options.masks, options.limits, examples);
}

void set_masks(Design& design, ByteMatrix masks, std::vector<double> column_means) {
  design.summary.column_means = std::move(column_means);
  if (masks.empty()) return;
  Index n_empty = 0;
  for (Index i = 0; i < masks.rows(); ++i) n_empty += Index(std::ranges::max(masks.row(i)) == 0);
  if (n_empty > 0) {
    design.warnings.push_back(concat(n_empty, " of the ", masks.rows(),
                                     " masks are empty, as the columns and limits allow no more"));
  }
  design.measurements.kind = Measurements::Kind::masks;
  design.measurements.masks = std::move(masks);
}

}  // namespace fewsense::counts
