#pragma once

/// Marks a formula that the CPU and the GPU share.
#ifdef __CUDACC__
#define FEWSENSE_SHARED __host__ __device__ __forceinline__
#else
#define FEWSENSE_SHARED [[gnu::always_inline]] inline
#endif

#include <cmath>
#include <type_traits>

#include "fewsense/matrix.hpp"

namespace fewsense {

// A formula is a template on its lanes V: float on the GPU and at the end of a row, and an xsimd
// batch elsewhere. Unqualified calls find these for float and xsimd's own for a batch.
using std::exp;
using std::fmax;
using std::fmin;
using std::log;
using std::sqrt;

template <class T>
  requires std::is_floating_point_v<T>
FEWSENSE_SHARED T select(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}

template <class V, class T>
FEWSENSE_SHARED V load(const T* address) {
  if constexpr (std::is_floating_point_v<V>) {
    return *address;
  } else {
    return V::load_unaligned(address);
  }
}

struct StoreLanes {
  template <class V, class T>
  FEWSENSE_SHARED void operator()(T* address, V value) const {
    if constexpr (std::is_floating_point_v<V>) {
      *address = value;
    } else {
      value.store_unaligned(address);
    }
  }
};

/// An object, because a call to a function would find xsimd::store, which needs aligned memory.
#ifdef __CUDA_ARCH__
__device__
#endif
    constexpr StoreLanes store;

}  // namespace fewsense
