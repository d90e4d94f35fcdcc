#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/data.hpp"

namespace fewsense {

/// The caller's table with each column's mean removed, and perhaps scaled. It is never held whole:
/// each method is one pass over it in tiles, or over its non-zeros. A missing cell reads as zero,
/// which is its column's mean, until `set_fill` gives a better guess.
class CentredData {
 public:
  /// Refuses infinities. The names serve only that message.
  CentredData(const Data& rows, const Context& context,
              std::span<const std::string> column_names = {});

  Index rows() const { return rows_.rows(); }
  Index cols() const { return rows_.cols(); }
  /// Over each column's valid cells, in the caller's units; zero for a column that has none.
  const std::vector<double>& mean() const { return mean_; }
  const std::vector<double>& variance() const { return variance_; }
  /// The means, with NaN for a column that has no valid cell.
  std::vector<double> valid_means() const;
  /// The share of each column's cells that are missing.
  const std::vector<double>& missing() const { return missing_; }
  const std::vector<double>& scale() const { return scale_; }

  /// Multiplies each centred column by a factor from now on.
  void set_scale(std::vector<double> scale);
  /// Missing cells now read from the product of rows x rank and rank x columns matrices, plus
  /// noise of the given standard deviation for each column, the same at every reading.
  void set_fill(FloatMatrix scores, FloatMatrix directions, std::vector<float> scatter = {});
  /// Takes the means and variances again, now over the filled cells too.
  void recentre(const Context& context);
  /// Some of the rows, still centred on the mean of all.
  CentredData select_rows(std::span<const Index> rows) const;

  /// rows x the given columns.
  Matrix read_columns(std::span<const Index> columns, const Context& context) const;
  /// weights (m x rows) times the table: m x columns. The last `n_on_squares` rows of weights are
  /// applied to the squares of the cells. T is float or double.
  template <class T>
  BasicMatrix<T> combine_rows(const BasicMatrix<T>& weights, const Context& context,
                              Index n_on_squares = 0) const;
  /// The table times the transpose of weights (m x columns): rows x m.
  template <class T>
  BasicMatrix<T> combine_columns(const BasicMatrix<T>& weights, const Context& context) const;
  /// The lower triangle of the products of every two rows, or of every two columns if those are
  /// fewer.
  Matrix smaller_gram(const Context& context) const;

 private:
  void summarise_dense(const Context& context);
  void summarise_sparse(const Context& context);
  /// A missing cell's value, from its row's scores times its column's directions.
  double filled(Index row, Index col, double product) const;
  bool by_nonzeros() const { return rows_.is_sparse() && !any_missing_; }
  template <class T>
  void read_tile(Index first_row, Index first_col, MatrixView<T> tile) const;
  template <class T>
  BasicMatrix<T> combine_sparse_rows(const BasicMatrix<T>& weights, const Context& context,
                                     Index n_on_squares) const;

  Data rows_;
  std::vector<double> mean_;
  std::vector<double> variance_;
  std::vector<double> missing_;
  std::vector<double> scale_;
  bool any_missing_ = false;
  bool scaled_ = false;
  struct Fill {
    FloatMatrix scores;
    FloatMatrix directions;
    std::vector<float> scatter;
    /// The means that it is relative to.
    std::vector<double> mean;
  };
  std::shared_ptr<const Fill> fill_;
  /// Each row's number in the fill.
  std::vector<Index> fill_rows_;
};

}  // namespace fewsense
