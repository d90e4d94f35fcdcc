#pragma once

#include <array>
#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/data.hpp"

namespace fewsense {

/// A column's extremes and moments, over its cells that are not NaN.
struct ColumnEnds {
  /// The least value and the greatest.
  std::array<double, 2> values{};
  double mean = 0;
  double deviation = 0;
  /// Whether an extreme lies so far from the other cells that it deserves a closer look.
  bool is_far = false;
};

/// In one pass over the table.
std::vector<ColumnEnds> column_ends(const Data& data, const Context& context);

/// The rows of a table of running sums, which has a column for each of the data's.
struct EndSums {
  enum : std::uint8_t { origin, count, sum, squares, least, n_least, most, n_most, n_rows };
};

template <class Isa>
void end_sums_kernel(Isa isa, MatrixView<const double> tile, MatrixView<double> sums);

}  // namespace fewsense
