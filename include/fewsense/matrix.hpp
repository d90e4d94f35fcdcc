#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "fewsense/error.hpp"

namespace fewsense {

using Index = std::ptrdiff_t;

/// A row-major block of someone else's values. `stride` elements separate two rows.
template <class T>
struct MatrixView {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = cols;

  T& operator()(Index row, Index col) const { return data[row * stride + col]; }
  std::span<T> row(Index index) const { return {data + index * stride, std::size_t(cols)}; }
  MatrixView block(Index first_row, Index first_col, Index n_rows, Index n_cols) const {
    return {data + first_row * stride + first_col, n_rows, n_cols, stride};
  }
  MatrixView row_range(Index begin, Index end) const { return block(begin, 0, end - begin, cols); }
  operator MatrixView<const T>() const { return {data, rows, cols, stride}; }
};

/// Asks the system for large pages, without which a large matrix spends most of its time in faults.
void advise_large_pages(void* memory, std::size_t n_bytes);

/// Leaves alone the numbers that a vector is given no value for.
template <class T>
struct UnsetAllocator : std::allocator<T> {
  T* allocate(std::size_t count) {
    constexpr std::size_t large = std::size_t(4) << 20U;
    T* const memory = std::allocator<T>::allocate(count);
    if (count >= large / sizeof(T)) advise_large_pages(memory, count * sizeof(T));
    return memory;
  }
  template <class... Value>
  void construct([[maybe_unused]] T* place, const Value&... value) {
    ((*place = value), ...);
  }
};

/// A row-major matrix. It is not Eigen's, whose layout in memory changes with compiler flags.
template <class T>
class BasicMatrix {
 public:
  BasicMatrix() = default;
  BasicMatrix(Index rows, Index cols, T value = {})
      : rows_(rows), cols_(cols), values_(std::size_t(rows * cols), value) {}
  BasicMatrix(std::initializer_list<std::initializer_list<T>> rows)
      : BasicMatrix(Index(rows.size()), rows.size() == 0 ? 0 : Index(rows.begin()->size())) {
    Index i = 0;
    for (const auto& row : rows) {
      if (Index(row.size()) != cols_) throw InvalidInput("a matrix's rows must have one length");
      std::copy(row.begin(), row.end(), data() + cols_ * i++);
    }
  }
  /// A copy, converting the elements.
  template <class U>
  explicit BasicMatrix(MatrixView<U> source) : BasicMatrix(unset(source.rows, source.cols)) {
    for (Index i = 0; i < rows_; ++i) {
      for (Index j = 0; j < cols_; ++j) (*this)(i, j) = static_cast<T>(source(i, j));
    }
  }

  /// With no values yet, so that the threads that fill it also share the work of mapping it.
  static BasicMatrix unset(Index rows, Index cols) {
    BasicMatrix matrix;
    matrix.rows_ = rows;
    matrix.cols_ = cols;
    matrix.values_.resize(std::size_t(rows * cols));
    return matrix;
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index size() const { return rows_ * cols_; }
  bool empty() const { return values_.empty(); }

  T* data() { return values_.data(); }
  const T* data() const { return values_.data(); }
  auto begin() { return values_.begin(); }
  auto end() { return values_.end(); }
  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }
  T& operator()(Index row, Index col) { return data()[row * cols_ + col]; }
  const T& operator()(Index row, Index col) const { return data()[row * cols_ + col]; }
  std::span<T> row(Index index) { return view().row(index); }
  std::span<const T> row(Index index) const { return view().row(index); }

  MatrixView<T> view() { return {data(), rows_, cols_}; }
  MatrixView<const T> view() const { return {data(), rows_, cols_}; }
  operator MatrixView<T>() { return view(); }
  operator MatrixView<const T>() const { return view(); }

  BasicMatrix transposed() const {
    // A band of rows at a time, so that each line of the result is written whole.
    constexpr Index band = 16;
    BasicMatrix result = unset(cols_, rows_);
    for (Index top = 0; top < rows_; top += band) {
      for (Index j = 0; j < cols_; ++j) {
        for (Index i = top; i < top + band && i < rows_; ++i) result(j, i) = (*this)(i, j);
      }
    }
    return result;
  }

  bool operator==(const BasicMatrix&) const = default;

 private:
  Index rows_ = 0;
  Index cols_ = 0;
  std::vector<T, UnsetAllocator<T>> values_;
};

using Matrix = BasicMatrix<double>;
using FloatMatrix = BasicMatrix<float>;
using ByteMatrix = BasicMatrix<std::uint8_t>;

}  // namespace fewsense
