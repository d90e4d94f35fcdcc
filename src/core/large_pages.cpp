#include <sys/mman.h>
#include <unistd.h>

#include "fewsense/matrix.hpp"

namespace fewsense {

void advise_large_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t n_bytes) {
#ifdef MADV_HUGEPAGE
  // It is only advice, so failure does not matter.
  if (std::align(getpagesize(), 1, memory, n_bytes) != nullptr) {
    madvise(memory, n_bytes, MADV_HUGEPAGE);
  }
#endif
}

}  // namespace fewsense
