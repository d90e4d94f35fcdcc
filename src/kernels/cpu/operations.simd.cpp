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

}  // namespace

template <class Isa>
void run_rows(Isa, const Operation& operation, Index begin, Index end) {
  std::visit([&](const auto& op) { run_one(op, begin, end); }, operation);
}

template void run_rows(ThisIsa, const Operation&, Index, Index);

}  // namespace fewsense
