#pragma once

#include "counts/count_table.hpp"

namespace fewsense::counts {

/// How each column varies beyond what a row's total and class explain.
struct ColumnNoise {
  /// The classes are those of `totals`, which may have just one.
  ColumnNoise(const Examples& examples, const Totals& totals, double efficiency_cv,
              const Context& context);

  /// The standard deviation of the log of each column's level, on another assay and in another
  /// group. Empty if there is none.
  std::vector<double> spreads() const;

  /// The variance beyond Poisson, over the squared mean.
  std::vector<double> dispersions;
  /// The variance of the log of its level between groups, within a class.
  std::vector<double> group_variances;
  double efficiency_cv;
};

}  // namespace fewsense::counts
