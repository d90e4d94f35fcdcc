#include "counts/column_noise.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/eigen.hpp"
#include "core/parallel.hpp"
#include "counts/settings.hpp"

namespace fewsense::counts {
namespace {

int class_of(const Examples& examples, const Totals& totals, Index row) {
  return totals.of_columns.rows() > 1 ? examples.labels[row] : 0;
}

// With μ = a row's total times its class's share, Σ (x - μ)² / μ = Σ x² / μ - Σ x. Poisson counts
// give it one for each degree of freedom, and a dispersion of d adds d Σ x.
std::vector<double> find_dispersions(const Examples& examples, const Totals& totals,
                                     const Context& context) {
  constexpr Index n_parts = 8;
  const Matrix& sums = totals.of_columns;
  const std::vector<double> class_totals = totals.of_classes();
  const Index part_rows = block_count(examples.rows.rows(), n_parts);
  Matrix parts(n_parts, sums.cols());
  parallel_blocks(context, examples.rows.rows(), part_rows, [&](Index begin, Index end) {
    const auto squares = parts.row(begin / part_rows);
    Nonzeros cells;
    for (Index row = begin; row < end; ++row) {
      examples.rows.read_nonzeros(row, cells);
      const int label = class_of(examples, totals, row);
      const double scale = class_totals[label] / totals.of_rows[row];
      for (std::size_t k = 0; k < cells.values.size(); ++k) {
        const Index j = cells.columns[k];
        squares[j] += scale * cells.values[k] * cells.values[k] / sums(label, j);
      }
    }
  });
  std::vector<double> freedom(sums.rows(), -1);
  for (Index row = 0; row < examples.rows.rows(); ++row) {
    freedom[class_of(examples, totals, row)] += double(totals.of_rows[row] > 0);
  }
  std::vector<double> dispersions(sums.cols());
  for (Index j = 0; j < sums.cols(); ++j) {
    const double total = as_eigen(sums).col(j).sum();
    double excess = as_eigen(parts).col(j).sum() - total;
    for (Index c = 0; c < sums.rows(); ++c) excess -= sums(c, j) > 0 ? freedom[c] : 0;
    dispersions[j] = total > 0 ? std::max(0.0, excess / total) : 0;
  }
  return dispersions;
}

// Each group's rows of a class are set against the rest of that class: the squared log ratio of
// their levels, less what counting alone would give it.
std::vector<double> find_group_variances(const Examples& examples, const Totals& totals,
                                         std::span<const double> dispersions,
                                         const Context& context) {
  std::map<std::pair<int, Index>, std::vector<Index>> members;
  for (Index row = 0; row < std::ssize(examples.groups); ++row) {
    members[{class_of(examples, totals, row), examples.groups[row]}].push_back(row);
  }
  const std::vector<double> class_totals = totals.of_classes();
  std::vector<double> variances(dispersions.size());
  std::vector<double> weights(dispersions.size(), 1);
  constexpr double added = settings.ratio_pseudocount;
  for (const auto& [key, rows] : members) {
    if (std::ssize(rows) < settings.least_rows_in_group) continue;
    const Totals own = count_totals(examples.rows.select_rows(rows), context).value();
    const double share = own.of_classes()[0] / class_totals[key.first];
    for (Index j = 0; j < std::ssize(variances); ++j) {
      const double all = totals.of_columns(key.first, j);
      const double inside = share * all;
      const double outside = all - inside;
      const double fewer = std::min(inside, outside);
      if (!(fewer > added)) continue;
      const double found = own.of_columns(0, j);
      const double ratio =
          std::log((found + added) / (inside + added) * (outside + added) / (all - found + added));
      const double chance = (1 + dispersions[j] * inside / double(rows.size())) *
                            (1 / (inside + added) + 1 / (outside + added));
      const double weight = fewer / (fewer + settings.ratio_half_weight);
      variances[j] += weight * (ratio * ratio - chance);
      weights[j] += weight;
    }
  }
  as_vector(variances) = as_vector(variances).cwiseQuotient(as_vector(weights)).cwiseMax(0.0);
  return variances;
}

}  // namespace

ColumnNoise::ColumnNoise(const Examples& examples, const Totals& totals, double stated_cv,
                         const Context& context)
    : dispersions(find_dispersions(examples, totals, context)),
      group_variances(find_group_variances(examples, totals, dispersions, context)),
      efficiency_cv(stated_cv) {}

std::vector<double> ColumnNoise::spreads() const {
  std::vector<double> spreads;
  if (efficiency_cv == 0 && std::ranges::max(group_variances) == 0) return spreads;
  for (const double variance : group_variances) {
    spreads.push_back(
        std::hypot(efficiency_cv, std::min(std::sqrt(variance), settings.most_group_spread)));
  }
  return spreads;
}

}  // namespace fewsense::counts
