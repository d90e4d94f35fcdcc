#pragma once

// Only for *.simd.cpp files, whose other functions belong in an unnamed namespace or take the tag:
// the linker keeps one copy of any that share a name.

#include <xsimd/xsimd.hpp>

#include "kernels/cpu/dispatch.hpp"
#include "kernels/portable.hpp"

namespace fewsense {

#if defined(__AVX512F__)
using ThisIsa = Avx512;
#elif defined(__AVX2__)
using ThisIsa = Avx2;
#else
using ThisIsa = Baseline;
#endif

template <class T>
using Lanes = xsimd::batch<T>;

}  // namespace fewsense
