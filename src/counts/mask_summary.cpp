#include "counts/mask_summary.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "counts/mask_options.hpp"
#include "counts/options.hpp"
#include "design/measure.hpp"

namespace fewsense::counts {
namespace {

/// The classes above the widest gap between the square roots of their shares, highest first.
std::vector<Index> above_the_gap(std::span<const double> sums, std::span<const double> totals) {
  std::vector<double> roots(sums.size());
  for (std::size_t c = 0; c < sums.size(); ++c) {
    roots[c] = totals[c] > 0 ? std::sqrt(sums[c] / totals[c]) : -1;
  }
  std::vector<Index> order =
      top_indices(roots, std::ssize(roots) - std::ranges::count(totals, 0.0));
  Index n_above = 0;
  double widest = 0;
  for (Index k = 1; k < std::ssize(order); ++k) {
    const double gap = roots[order[k - 1]] - roots[order[k]];
    // The root of a Poisson count has a standard deviation of a half. This is four of them.
    const double chance = 2 * std::sqrt(1 / totals[order[k - 1]] + 1 / totals[order[k]]);
    if (gap <= std::max(widest, chance)) continue;
    widest = gap;
    n_above = k;
  }
  order.resize(n_above);
  return order;
}

std::string search_of(const MaskOptions& options, const ByteMatrix& masks) {
  if (!options.masks.empty()) return "given masks";
  if (options.method != CountMethod::automatic) {
    return std::string(names_of(options.method).at(std::size_t(options.method)));
  }
  const bool is_panel =
      !options.n_masks || options.limits.max_columns_per_mask.value_or(masks.cols()) == 1;
  return is_panel ? "forward selection" : "information gradient, then refinement";
}

}  // namespace

Matrix set_masks(Design& design, ByteMatrix masks, const MaskOptions& options, const Totals& totals,
                 const Data& sample, const Context& context) {
  design.summary.column_means = totals.column_means();
  if (masks.empty()) return {};
  if (masks.rows() < options.n_masks.value_or(0)) {
    design.warnings.push_back(concat("there are only ", masks.rows(), " masks, not ",
                                     *options.n_masks,
                                     ", as the columns and limits allow no more that differ"));
  }
  design.summary.search = search_of(options, masks);
  CountSummary& summary = design.summary.counts;
  const Matrix weights(masks.view());
  const Matrix sums = product(context, weights, transpose(totals.of_columns));
  Matrix readings = weighted_sums(sample, weights, context);
  const std::vector<double> class_totals = totals.of_classes();
  for (Index i = 0; i < masks.rows(); ++i) {
    summary.mean_counts.push_back(as_vector(sums.row(i)).sum() / double(totals.of_rows.size()));
    summary.detected.push_back(as_eigen(readings).col(i).cwiseMin(1.0).mean());
    if (sums.cols() > 1) summary.high_in.push_back(above_the_gap(sums.row(i), class_totals));
  }
  const std::vector<double>& costs = options.limits.costs;
  for (Index j = 0; j < masks.cols() && !costs.empty(); ++j) {
    summary.cost = summary.cost.value_or(0) +
                   as_eigen(weights).col(j).maxCoeff() * costs[j % std::ssize(costs)];
  }
  // Designed masks keep these limits already.
  const double mean_count = as_vector(summary.mean_counts).sum();
  require(mean_count <=
              options.limits.max_mean_count.value_or(mean_count) * rounding_slack * rounding_slack,
          "the masks given break max_mean_count: they sum to ", mean_count);
  require(!options.limits.budget ||
              *summary.cost <= *options.limits.budget * rounding_slack * rounding_slack,
          "the masks given break budget: they cost ", summary.cost.value_or(0));
  design.measurements.kind = Measurements::Kind::masks;
  design.measurements.masks = std::move(masks);
  return readings;
}

}  // namespace fewsense::counts
