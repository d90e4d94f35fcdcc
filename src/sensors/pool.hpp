#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "sensors/problem.hpp"

namespace fewsense::sensors {

/// The candidate devices' cells in some of a problem's rows, held in memory for the search.
/// A pool numbers its columns from 0. Its const methods may be called from several threads.
class Pool {
 public:
  /// If `may_rank`, skewed columns become normal scores where those tell clearly more.
  Pool(const Problem& problem, std::vector<Index> rows, Devices devices, bool may_rank = true);

  Index n_columns() const { return cells.cols(); }
  /// The pool's columns that belong to one of its devices are consecutive.
  Index first_column(Index device) const { return first_columns_[device]; }
  Index width(Index device) const { return std::ssize(problem.rules.columns[device]); }
  std::vector<Index> columns_of(std::span<const Index> some_devices) const;
  /// A column's covariance with every column, computed when first needed.
  std::span<const double> covariance(Index column) const;
  /// Computes them all at once, if that is quicker than about `n_needed` one by one.
  void expect_covariances(Index n_needed) const;
  /// Whether, by their covariance, column b says just what a says, and no noise sets them apart.
  bool repeats(Index a, Index b, double covariance) const {
    return covariance * covariance > (1 - 1e-9) * variance[a] * variance[b] &&
           problem.noise[table_columns[a]] == 0;
  }
  Search search() const { return {problem.rules, devices, problem.context}; }

  const Problem& problem;
  std::vector<Index> rows;
  Devices devices;
  std::vector<Index> table_columns;
  bool is_ranked = false;
  /// rows x columns, centred.
  Matrix cells;
  std::vector<double> variance;
  /// The variance of the noise that each column is known to have and its cells do not show.
  std::vector<double> noise;
  /// The problem's targets in these rows, centred.
  Matrix targets;
  /// The covariances of targets x columns.
  Matrix cross;

 private:
  std::vector<Index> first_columns_;
  mutable std::vector<std::vector<double>> covariances_;
  mutable std::vector<std::once_flag> computed_;
};

/// The rows, or a sample of them if they are more than a pool needs.
std::vector<Index> pool_rows(const Problem& problem, std::span<const Index> rows);

/// A pool of just these devices, in a sample of all the rows.
Pool pool_of(const Problem& problem, const Devices& devices);

}  // namespace fewsense::sensors
