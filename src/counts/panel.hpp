// Choosing single columns that tell kinds of rows apart.
#pragma once

#include "counts/column_noise.hpp"
#include "counts/pools.hpp"

namespace fewsense::counts {

/// Kinds of rows, such as classes, as Gaussians on a scale where each column's noise has
/// variance 1.
class Kinds {
 public:
  /// `totals` are by class. The examples must outlive this.
  static Kinds of_classes(const Examples& examples, const Totals& totals, const ColumnNoise& noise,
                          const Pools& pools);
  /// A kind is a row in which one topic stands out.
  static Kinds of_topics(const TopicModel& topics, const Totals& totals, const ColumnNoise& noise,
                         const Pools& pools);

  /// The `count` columns that do most alone to part the kinds that all the columns part least.
  std::vector<Index> shortlist(const Pools& pools, Index count, const Context& context) const;
  /// masks x columns: one column for each mask, each the best given those before it.
  ByteMatrix choose_panel(const Pools& pools, const Context& context) const;

 private:
  Kinds(Matrix shares, std::vector<double> priors, std::vector<double> dispersions,
        const Totals& totals, const ColumnNoise& noise, const Pools& pools);

  /// The lower triangle of the covariance of some columns' noise.
  Matrix covariance(std::span<const Index> columns, const Context& context) const;

  /// kinds x columns: each column's share of a row's counts.
  Matrix shares_;
  std::vector<double> priors_;
  /// The depth of a row that the panel is for, and its total.
  double depth_;
  double total_;
  /// By column: all its variance beyond Poisson, over its squared mean.
  std::vector<double> dispersions_;
  /// kinds x columns, on the Gaussians' scale and about their mean.
  Matrix means_;
  /// For classes, the rows that show how columns vary together.
  const Examples* examples_ = nullptr;
};

}  // namespace fewsense::counts
