#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// The widest table that is taken.
constexpr Index max_table_columns = 100'000'000;

/// The cells of one row that are not zero, in column order.
struct Nonzeros {
  std::vector<std::int32_t> columns;
  std::vector<double> values;
};

/// A samples x columns table in the caller's memory, which must outlive it. NaN is a missing cell.
class Data {
 public:
  using Values = std::variant<const double*, const float*, const std::uint8_t*, const std::int8_t*,
                              const std::uint16_t*, const std::int16_t*, const std::uint32_t*,
                              const std::int32_t*, const std::uint64_t*, const std::int64_t*>;
  using Indices = std::variant<std::span<const std::int32_t>, std::span<const std::int64_t>>;

  /// The values that count in a column.
  struct Bounds {
    Index column = 0;
    double low = -std::numeric_limits<double>::infinity();
    double high = std::numeric_limits<double>::infinity();
  };

  Data() = default;
  template <class T>
  Data(const BasicMatrix<T>& matrix)
      : Data(dense(matrix.data(), matrix.rows(), matrix.cols(), matrix.cols(), 1)) {}
  /// A temporary is kept, for as long as any copy of this lives.
  template <class T>
  Data(BasicMatrix<T>&& matrix) {
    const auto kept = std::make_shared<const BasicMatrix<T>>(std::move(matrix));
    *this = *kept;
    owner_ = kept;
  }
  template <class T>
  Data(const BasicMatrix<T>&&) = delete;

  /// Strides count elements, so either memory order serves.
  static Data dense(Values values, Index rows, Index cols, Index row_stride, Index col_stride);
  /// Compressed sparse rows, with rising columns in each row. `values` is as long as `columns`.
  static Data sparse(Values values, Indices columns, Indices row_starts, Index cols);

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  bool is_sparse() const { return sparse_; }
  bool holds_integers() const;

  /// Some of the rows, in the order given. No cell is copied.
  Data select_rows(std::span<const Index> rows) const;

  /// The same table, in which stored cells outside the bounds read as NaN. No cell is copied.
  Data within(std::span<const Bounds> bounds) const;

  /// Fills `out` from the cells at and after (first_row, first_col), less `offsets[j]` in its
  /// column j if any are given. The subtraction is made before rounding. T is double or float.
  template <class T>
  void read_block(Index first_row, Index first_col, MatrixView<T> out,
                  std::span<const double> offsets = {}) const;
  /// Fills `out` from the given columns of the rows at and after `first_row`.
  void read_columns(Index first_row, std::span<const Index> columns, MatrixView<double> out) const;
  void read_nonzeros(Index row, Nonzeros& out) const;

  /// The caller's own cells, for BLAS, if they are whole dense rows of type T; else an empty view.
  template <class T>
  MatrixView<const T> in_place() const {
    const auto* values = std::get_if<const T*>(&values_);
    if (values == nullptr || sparse_ || selection_ || bounds_ || col_stride_ != 1 ||
        row_stride_ < cols_) {
      return {};
    }
    return {*values, rows_, cols_, row_stride_};
  }

 private:
  Index stored_row(Index row) const { return selection_ ? (*selection_)[row] : row; }
  template <class T>
  void copy_block(Index first_row, Index first_col, MatrixView<T> out,
                  std::span<const double> offsets) const;
  void copy_columns(Index first_row, std::span<const Index> columns, MatrixView<double> out) const;
  /// Those of the columns in [first_col, end_col).
  std::span<const Bounds> bounds_of(Index first_col, Index end_col) const;
  template <class Visit>
  void visit_stored(Index row, Index first_col, Index end_col, Visit visit) const;

  std::shared_ptr<const void> owner_;
  Values values_;
  Indices columns_;
  Indices row_starts_;
  std::shared_ptr<const std::vector<Index>> selection_;
  /// By rising column.
  std::shared_ptr<const std::vector<Bounds>> bounds_;
  Index rows_ = 0;
  Index cols_ = 0;
  Index row_stride_ = 0;
  Index col_stride_ = 0;
  bool sparse_ = false;
};

/// The label of a row whose class is not known.
constexpr int no_label = -1;

/// When each row was taken: numbers in any unit, or dates as seconds since 1970.
struct Times {
  std::vector<double> values;
  bool are_dates = false;
};

/// What a design learns from. Everything but `rows` may be left empty.
struct Examples {
  Data rows;
  /// Each row's class, from 0. A row with `no_label`, or with a NaN target, is left out.
  std::vector<int> labels;
  /// rows x quantities to predict.
  Matrix targets;
  /// Each row's subject. No split puts a subject on both sides.
  std::vector<Index> groups;
  /// The rows are a time series, so splits keep blocks of neighbours together.
  bool time_ordered = false;
  std::vector<std::string> column_names;
  /// The names of the classes, or of the targets.
  std::vector<std::string> output_names;
  /// Without `groups`, keep together the rows that the data show to depend on each other.
  bool infer_groups = true;
  /// How much each row counts. Designs for spectra, and cascades, take none.
  std::vector<double> weights;
  /// With these the rows are a series, and an answer may use the calendar and earlier rows.
  Times times;
};

}  // namespace fewsense
