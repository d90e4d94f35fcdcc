#include "kernels/cpu/dispatch.hpp"

#include <cstdlib>
#include <string_view>

namespace fewsense {

InstructionSet instruction_set() {
  static const InstructionSet best = [] {
#ifdef __x86_64__
    const char* const setting = std::getenv("FEWSENSE_ISA");
    const std::string_view most = setting == nullptr ? "" : setting;
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512vl");
    if (avx2 && most != "baseline") {
      return avx512 && most != "avx2" ? InstructionSet::avx512 : InstructionSet::avx2;
    }
#endif
    return InstructionSet::baseline;
  }();
  return best;
}

}  // namespace fewsense
