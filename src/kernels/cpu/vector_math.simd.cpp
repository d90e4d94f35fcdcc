#include "kernels/cpu/vector_math.hpp"

#include <algorithm>
#include <array>

#include "kernels/cpu/simd.hpp"

namespace fewsense {
namespace {

// The tail is padded, so that a value's result does not depend on where it lies.
template <class T, class Function>
void map_values(T* values, Index size, Function function) {
  constexpr Index width = Lanes<T>::size;
  Index i = 0;
  for (; i + width <= size; i += width) store(values + i, function(load<Lanes<T>>(values + i)));
  if (i == size) return;
  std::array<T, width> tail;
  tail.fill(1);
  std::copy(values + i, values + size, tail.begin());
  store(tail.data(), function(load<Lanes<T>>(tail.data())));
  std::copy_n(tail.begin(), size - i, values + i);
}

/// Combines a row's values two by two, in lanes as far as they reach.
template <class T, class Combine>
FEWSENSE_SHARED T fold_values(const T* values, Index size, Combine combine) {
  constexpr Index width = Lanes<T>::size;
  T result = values[0];
  Index i = 1;
  if (size > 2 * width) {
    auto lanes = load<Lanes<T>>(values + 1);
    for (i += width; i + width <= size; i += width)
      lanes = combine(lanes, load<Lanes<T>>(values + i));
    T parts[width];
    store(parts, lanes);
    for (const T part : parts) result = combine(result, part);
  }
  for (; i < size; ++i) result = combine(result, values[i]);
  return result;
}

}  // namespace

template <class Isa, class T>
void exp_kernel(Isa, T* values, Index size) {
  map_values(values, size, [](Lanes<T> lanes) { return exp(lanes); });
}

template <class Isa, class T>
void log_kernel(Isa, T* values, Index size) {
  map_values(values, size, [](Lanes<T> lanes) { return log(lanes); });
}

template <class Isa, class T>
T softmax_kernel(Isa isa, MatrixView<T> scores) {
  T greatest = 0;
  T sum = 1;
  for (Index i = 0; i < scores.rows; ++i) {
    T* const row = scores.data + i * scores.cols;
    greatest = fold_values(row, scores.cols, [](auto a, auto b) { return select(a < b, b, a); });
    for (Index j = 0; j < scores.cols; ++j) row[j] -= greatest;
  }
  exp_kernel(isa, scores.data, scores.rows * scores.cols);
  for (Index i = 0; i < scores.rows; ++i) {
    T* const row = scores.data + i * scores.cols;
    sum = fold_values(row, scores.cols, [](auto a, auto b) { return a + b; });
    const T inverse = 1 / sum;
    for (Index j = 0; j < scores.cols; ++j) row[j] *= inverse;
  }
  return greatest + log(sum);
}

template float softmax_kernel(ThisIsa, MatrixView<float>);
template double softmax_kernel(ThisIsa, MatrixView<double>);
template void exp_kernel(ThisIsa, float*, Index);
template void exp_kernel(ThisIsa, double*, Index);
template void log_kernel(ThisIsa, float*, Index);
template void log_kernel(ThisIsa, double*, Index);

}  // namespace fewsense
