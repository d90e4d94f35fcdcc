// Products that are too small or too sparse for BLAS. None allocates, as Eigen's may.
#pragma once

#include <cstdint>
#include <span>

#include "fewsense/data.hpp"
#include "kernels/cpu/dispatch.hpp"

namespace fewsense {

/// Null `rows` means every row in turn.
template <class Isa, class T, class Sum>
void weighted_rows_kernel(Isa isa, const std::int32_t* rows, std::span<const double> weights,
                          MatrixView<const T> matrix, Sum* out);

template <class Isa, class T>
void spread_row_kernel(Isa isa, const std::int32_t* rows, std::span<const double> weights,
                       const T* row, MatrixView<T> matrix);

/// Adds the bias to each row, and raises the result to at least `floor`. NaN stays.
template <class Isa>
void add_bias_kernel(Isa isa, const float* bias, double floor, MatrixView<double> rows);

/// out += weights x matrix.
template <class T>
void add_weighted_rows(std::span<const double> weights, const BasicMatrix<T>& matrix,
                       std::span<double> out) {
  dispatch([&](auto isa) {
    weighted_rows_kernel(isa, nullptr, weights.first(matrix.rows()), matrix.view(), out.data());
  });
}

/// The same for sparse weights.
template <class T>
void add_weighted_rows(const Nonzeros& weights, const BasicMatrix<T>& matrix, std::span<T> out) {
  dispatch([&](auto isa) {
    weighted_rows_kernel(isa, weights.columns.data(), weights.values, matrix.view(), out.data());
  });
}

/// matrix += weightsᵀ x row.
template <class T>
void spread_row(const Nonzeros& weights, const T* row, BasicMatrix<T>& matrix) {
  dispatch([&](auto isa) {
    spread_row_kernel(isa, weights.columns.data(), weights.values, row, matrix.view());
  });
}

}  // namespace fewsense
