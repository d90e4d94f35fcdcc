// Where Linux gives large pages only on request, as NumPy asks for them, a large result would spend
// most of its time in page faults. The linker sends this module's `operator new` here.

#ifdef __linux__

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstddef>
#include <cstdint>

void* standard_new(std::size_t size) asm("__real__Znwm");
void* new_on_large_pages(std::size_t size) asm("__wrap__Znwm");

void* new_on_large_pages(std::size_t size) {
  constexpr std::size_t large = std::size_t(4) << 20U;
  void* const memory = standard_new(size);
  if (size < large) return memory;
  const auto page = std::size_t(getpagesize());
  const std::size_t to_next_page = page - std::bit_cast<std::uintptr_t>(memory) % page;
  // It is only advice, so failure does not matter.
  madvise(static_cast<char*>(memory) + to_next_page, size - to_next_page, MADV_HUGEPAGE);
  return memory;
}

#endif
