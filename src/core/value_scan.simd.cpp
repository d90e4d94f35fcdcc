#include "core/value_scan.hpp"

#include <limits>

#include "kernels/cpu/simd.hpp"

namespace fewsense {

template <class Isa>
bool all_obey_kernel(Isa, const double* values, Index size, ValueRule rule) {
  using Doubles = Lanes<double>;
  constexpr Index width = Doubles::size;
  constexpr double greatest = std::numeric_limits<double>::max();
  const Doubles most(greatest);
  const Doubles least(rule.non_negative ? 0 : -greatest);
  auto faults = most < least;
  const auto scan = [&](Doubles cells) {
    faults = faults | (cells < least) | (cells > most);
    if (rule.whole) faults = faults | (floor(cells) < cells);
    if (!rule.may_be_missing) faults = faults | isnan(cells);
  };
  Index i = 0;
  for (; i + width <= size; i += width) scan(load<Doubles>(values + i));
  for (; i < size; ++i) scan(Doubles(values[i]));
  return !any(faults);
}

template bool all_obey_kernel(ThisIsa, const double*, Index, ValueRule);

}  // namespace fewsense
