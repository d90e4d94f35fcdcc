#pragma once

// FEWSENSE_SHARED marks a formula that the CPU and the GPU share. The CPU vectorises a loop that is
// FEWSENSE_ROLLED, and the GPU overlaps the loads of one that is FEWSENSE_DEEP.
#ifdef __CUDACC__
#define FEWSENSE_SHARED __host__ __device__ __forceinline__
#define FEWSENSE_ROLLED
#define FEWSENSE_DEEP _Pragma("unroll 16")
#else
#define FEWSENSE_SHARED [[gnu::always_inline]] inline
#define FEWSENSE_ROLLED _Pragma("GCC unroll 1")
#define FEWSENSE_DEEP
#endif

#include <cmath>
#include <type_traits>

#include "fewsense/matrix.hpp"

namespace fewsense {

// A formula is a template on its lanes V: float on the GPU and at the end of a row, and an xsimd
// batch elsewhere. Unqualified calls find these for float and xsimd's own for a batch.
using std::cos;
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

FEWSENSE_SHARED bool any(bool condition) { return condition; }

template <class V>
constexpr Index lane_count = V::size;
template <>
inline constexpr Index lane_count<float> = 1;
template <>
inline constexpr Index lane_count<double> = 1;

/// Rows are padded to a whole number of the widest vectors, so that none ends in scalar work.
constexpr Index padded(Index size) { return (size + 15) / 16 * 16; }

template <class V, class T>
FEWSENSE_SHARED V load(const T* address) {
  if constexpr (std::is_floating_point_v<V>) {
    return *address;
  } else {
    return V::load_unaligned(address);
  }
}

template <class V>
FEWSENSE_SHARED auto sum_lanes(V lanes) {
  if constexpr (std::is_floating_point_v<V>) {
    return lanes;
  } else if constexpr (requires { reduce_add(lanes); }) {
    return reduce_add(lanes);
  } else {
    return hadd(lanes);  // Its name before xsimd 9.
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
