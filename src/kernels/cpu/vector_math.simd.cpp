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

}  // namespace

template <class Isa, class T>
void exp_kernel(Isa, T* values, Index size) {
  map_values(values, size, [](Lanes<T> lanes) { return exp(lanes); });
}

template <class Isa, class T>
void log_kernel(Isa, T* values, Index size) {
  map_values(values, size, [](Lanes<T> lanes) { return log(lanes); });
}

template void exp_kernel(ThisIsa, float*, Index);
template void exp_kernel(ThisIsa, double*, Index);
template void log_kernel(ThisIsa, float*, Index);
template void log_kernel(ThisIsa, double*, Index);

}  // namespace fewsense
