#include "kernels/cpu/operations.hpp"

#include "kernels/cpu/simd.hpp"

namespace fewsense {
namespace {

// By value, so that the compiler knows that stores leave the operation's fields alone.
template <class Op>
[[gnu::flatten]] void run_one(const Op op, Index begin, Index end) {
  constexpr Index width = Lanes<float>::size;
  for (Index row = begin; row < end; ++row) {
    if constexpr (HasLanes<Op>) {
      Index col = 0;
      for (; col + width <= op.cols; col += width) op.template lanes<Lanes<float>>(row, col);
      for (; col < op.cols; ++col) op.template lanes<float>(row, col);
    } else {
      op.template row<Lanes<float>>(row);
    }
  }
}

// Most counts are small. They are all thinned in vector lanes, and then the others again.
[[gnu::flatten]] void run_one(const ThinCounts op, Index begin, Index end) {
  constexpr Index width = Lanes<float>::size;
  Index first = begin;
  for (; first + width <= end; first += width) {
    const auto counts = load<Lanes<float>>(op.counts + first);
    const auto few = fmin(counts, Lanes<float>(8));
    float kept[width];
    store(kept, few);
    FEWSENSE_ROLLED
    for (Index k = 0; k < width; ++k) {
      kept[k] = Random(op.chances.stream.at(first + k))
                    .thin_few(int(kept[k]), op.chances.of(op.entry_samples[first + k]));
    }
    if (any(few != counts)) {
      for (Index k = 0; k < width; ++k) {
        if (op.counts[first + k] > 8) kept[k] = op.thinned(first + k);
      }
    }
    store(op.kept + first, load<Lanes<float>>(kept));
  }
  for (; first < end; ++first) op.row<float>(first);
}

}  // namespace

template <class Isa>
void run_rows(Isa, const Operation& operation, Index begin, Index end) {
  std::visit([&](const auto& op) { run_one(op, begin, end); }, operation);
}

template void run_rows(ThisIsa, const Operation&, Index, Index);

}  // namespace fewsense
