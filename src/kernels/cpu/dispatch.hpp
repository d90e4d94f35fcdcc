#pragma once

// A *.simd.cpp file is compiled once for each instruction set. It defines templates on these tags,
// instantiated for `ThisIsa`, and callers reach the best through `dispatch`.

#include <cstdint>

namespace fewsense {

struct Baseline {};
struct Avx2 {};
struct Avx512 {};

enum class InstructionSet : std::uint8_t { baseline, avx2, avx512 };

/// The best that this processor has, or less if the environment's FEWSENSE_ISA names less.
InstructionSet instruction_set();

/// Calls `call(tag)` with the tag of `instruction_set()`.
template <class Call>
decltype(auto) dispatch(Call call) {
#ifdef __x86_64__
  if (instruction_set() == InstructionSet::avx512) return call(Avx512{});
  if (instruction_set() == InstructionSet::avx2) return call(Avx2{});
#endif
  return call(Baseline{});
}

}  // namespace fewsense
