#include "kernels/cpu/weighted_rows.hpp"

#include "kernels/cpu/simd.hpp"

namespace fewsense {
namespace {

/// Calls visit.operator()<V, count>(first) on strips of `count` values of V, which stay in
/// registers. What is left goes in narrower strips, and at last in scalars.
template <class T, class V = Lanes<T>, Index count = 4, class Visit>
FEWSENSE_SHARED void for_strips(Index first, Index n_columns, Visit visit) {
  for (; first + count * lane_count<V> <= n_columns; first += count * lane_count<V>) {
    visit.template operator()<V, count>(first);
  }
  if constexpr (count > 1) {
    for_strips<T, V, count / 2>(first, n_columns, visit);
  } else if constexpr (lane_count<V> > 1) {
    for_strips<T, T>(first, n_columns, visit);
  }
}

}  // namespace

template <class Isa, class T, class Sum>
void weighted_rows_kernel(Isa, const std::int32_t* rows, std::span<const double> weights,
                          MatrixView<const T> matrix, Sum* out) {
  // A band of rows at a time, which are few enough streams for the processor to read ahead.
  constexpr Index band = 32;
  for (Index top = 0; top < std::ssize(weights); top += band) {
    const Index bottom = top + band < std::ssize(weights) ? top + band : std::ssize(weights);
    for_strips<Sum>(0, matrix.cols, [=]<class V, Index count>(Index first) {
      V sums[count];
      for (Index j = 0; j < count; ++j) sums[j] = load<V>(out + first + j * lane_count<V>);
      for (Index k = top; k < bottom; ++k) {
        const T* const row = &matrix(rows == nullptr ? k : rows[k], first);
        const auto weight = V(Sum(weights[k]));
        for (Index j = 0; j < count; ++j) sums[j] += weight * load<V>(row + j * lane_count<V>);
      }
      for (Index j = 0; j < count; ++j) store(out + first + j * lane_count<V>, sums[j]);
    });
  }
}

template <class Isa, class T>
void spread_row_kernel(Isa, const std::int32_t* rows, std::span<const double> weights, const T* row,
                       MatrixView<T> matrix) {
  for_strips<T>(0, matrix.cols, [=]<class V, Index count>(Index first) {
    V part[count];
    for (Index j = 0; j < count; ++j) part[j] = load<V>(row + first + j * lane_count<V>);
    for (Index k = 0; k < std::ssize(weights); ++k) {
      const auto weight = V(T(weights[k]));
      for (Index j = 0; j < count; ++j) {
        T* const sums = &matrix(rows[k], first + j * lane_count<V>);
        store(sums, load<V>(sums) + weight * part[j]);
      }
    }
  });
}

template <class Isa>
void add_bias_kernel(Isa, const float* bias, double floor, MatrixView<double> rows) {
  for (Index i = 0; i < rows.rows; ++i) {
    double* const row = rows.data + i * rows.stride;
    for (Index j = 0; j < rows.cols; ++j) {
      const double sum = row[j] + double(bias[j]);
      row[j] = sum < floor ? floor : sum;
    }
  }
}

using Weights = std::span<const double>;
template void weighted_rows_kernel(ThisIsa, const std::int32_t*, Weights, MatrixView<const float>,
                                   float*);
template void weighted_rows_kernel(ThisIsa, const std::int32_t*, Weights, MatrixView<const float>,
                                   double*);
template void weighted_rows_kernel(ThisIsa, const std::int32_t*, Weights, MatrixView<const double>,
                                   double*);
template void spread_row_kernel(ThisIsa, const std::int32_t*, Weights, const float*,
                                MatrixView<float>);
template void spread_row_kernel(ThisIsa, const std::int32_t*, Weights, const double*,
                                MatrixView<double>);
template void add_bias_kernel(ThisIsa, const float*, double, MatrixView<double>);

}  // namespace fewsense
