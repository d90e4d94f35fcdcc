#pragma once

// Objectives under which the columns are jointly Gaussian. Each column is taken to have independent
// noise besides its known noise: the nugget, which regularises the search.

#include <vector>

#include "sensors/pool.hpp"

namespace fewsense::sensors {

/// Keeps every column's variance, and its covariance with some quantities, given the chosen
/// columns. Adding or removing one is a rank-one change to a partial Cholesky factor.
class GaussianObjective : public ReversibleObjective {
 public:
  void add(Index device) final;
  void remove(Index device) final;
  std::vector<double> gains(std::span<const Index> devices) final;

 protected:
  /// `cross` is quantities x columns. The covariance is the pool's less `between`ᵀ `between`.
  GaussianObjective(const Pool& pool, Matrix cross, Matrix between);
  /// Each column's variance, which the constructor of a subclass must then give its noise.
  std::span<const double> variance() const { return variance_; }
  void set_nuggets(const std::vector<double>& nuggets);

  /// Counts in (+1) or out (-1) the quantities' covariance with one whitened column.
  virtual void account(std::span<const double> loading, double sign) = 0;
  /// Each column's gain to first order, times its variance.
  virtual std::vector<double> scaled_slopes(const Matrix& cross) const = 0;
  /// The gain from more whitened columns, one a row.
  virtual double gain_from(const Matrix& loadings) const = 0;
  /// How many single columns to work out exactly, of those with the steepest slopes.
  virtual Index n_exact() const = 0;

 private:
  /// A chosen column, whitened given those before it.
  struct Innovation {
    /// Its covariances with the pool's columns and with the quantities.
    std::vector<double> on_columns;
    std::vector<double> loading;
  };

  void add_column(Index column);
  void remove_column(Index column);
  void apply(const Innovation& innovation, double sign);
  void count_copies(Index column, int change);
  Matrix loadings_of(Index device) const;

  const Pool& pool_;
  Matrix cross_;
  Matrix between_;
  std::vector<double> variance_;
  std::vector<double> noise_;
  /// How many chosen columns each column merely repeats.
  std::vector<int> copies_;
  std::vector<Index> chosen_;
  std::vector<Innovation> innovations_;
};

/// The share of the pool's targets' variance that linear regression explains. The nugget is a
/// variance on the pool's scale.
class ExplainedVariance final : public GaussianObjective {
 public:
  ExplainedVariance(const Pool& pool, double nugget);
  double value() override { return explained_ / total_ - 1; }

 private:
  void account(std::span<const double> loading, double sign) override;
  std::vector<double> scaled_slopes(const Matrix& cross) const override;
  double gain_from(const Matrix& loadings) const override;
  Index n_exact() const override { return 0; }

  double total_;
  double explained_ = 0;
};

/// The means of the classes that have rows in a pool.
struct ClassMeans {
  explicit ClassMeans(const Pool& pool);

  /// Each of the pool's rows' class, renumbered by falling size; -1 beyond the largest 256.
  std::vector<int> labels;
  /// classes x columns.
  Matrix means;
  /// Each class's share of the rows.
  std::vector<double> shares;
  /// How much each class counts, by the problem's `class_power`. They sum to 1.
  std::vector<double> weights;
};

/// The information on the class, for classes with one covariance, estimated from the distances
/// between their means (Kolchinsky and Tracey 2017). Unlike a determinant, it stops rewarding
/// classes that are apart already. The nugget is a share of each column's variance within classes.
class ClassSeparation final : public GaussianObjective {
 public:
  ClassSeparation(const Pool& pool, const ClassMeans& classes, double nugget);
  double value() override { return -confusion(distances_); }

 private:
  void account(std::span<const double> loading, double sign) override;
  std::vector<double> scaled_slopes(const Matrix& cross) const override;
  double gain_from(const Matrix& loadings) const override;
  Index n_exact() const override;
  double confusion(const Matrix& distances) const;

  std::vector<double> weights_;
  double entropy_ = 1;
  /// The squared Mahalanobis distance between each two classes.
  Matrix distances_;
  double confusion_ = 1;
};

}  // namespace fewsense::sensors
