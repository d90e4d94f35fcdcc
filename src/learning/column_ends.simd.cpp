#include "learning/column_ends.hpp"

#include "kernels/cpu/simd.hpp"

namespace fewsense {
namespace {

template <class V>
FEWSENSE_SHARED void add_to_end_sums(MatrixView<const double> tile, Index column,
                                     MatrixView<double> sums) {
  V state[EndSums::n_rows];
  for (Index k = 0; k < EndSums::n_rows; ++k) state[k] = load<V>(&sums(k, column));
  auto& [origin, count, sum, squares, least, n_least, most, n_most] = state;
  const V zero(0.0);
  const V one(1.0);
  for (Index i = 0; i < tile.rows; ++i) {
    const V cell = load<V>(&tile(i, column));
    const auto is_valid = cell >= V(-INFINITY);
    const V offset = select(is_valid, cell - origin, zero);
    count += select(is_valid, one, zero);
    sum += offset;
    squares += offset * offset;
    n_least = select(cell < least, one, select(cell == least, n_least + one, n_least));
    least = select(cell < least, cell, least);
    n_most = select(cell > most, one, select(cell == most, n_most + one, n_most));
    most = select(cell > most, cell, most);
  }
  for (Index k = 0; k < EndSums::n_rows; ++k) store(&sums(k, column), state[k]);
}

}  // namespace

template <class Isa>
void end_sums_kernel(Isa, MatrixView<const double> tile, MatrixView<double> sums) {
  constexpr Index width = Lanes<double>::size;
  Index j = 0;
  for (; j + width <= tile.cols; j += width) add_to_end_sums<Lanes<double>>(tile, j, sums);
  for (; j < tile.cols; ++j) add_to_end_sums<double>(tile, j, sums);
}

template void end_sums_kernel(ThisIsa, MatrixView<const double>, MatrixView<double>);

}  // namespace fewsense
