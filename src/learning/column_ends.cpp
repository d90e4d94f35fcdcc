#include "learning/column_ends.hpp"

#include <algorithm>
#include <cmath>

#include "core/parallel.hpp"
#include "core/tiles.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "learning/tails.hpp"

namespace fewsense {
namespace {

void add_dense(const Data& data, Matrix& sums, const Context& context) {
  // Sums about the first row keep the variance of a field near 300 K exact.
  data.read_block(0, 0, sums.view().row_range(EndSums::origin, EndSums::origin + 1));
  for (double& origin : sums.row(EndSums::origin)) origin = std::isfinite(origin) ? origin : 0;
  // Few rows at once, which the processor can read ahead; bands keep a mapped file in order.
  constexpr Index height = 16;
  const Index band = height * std::max<Index>(1, (Index(1) << 26) / (height * data.cols()));
  for (Index first = 0; first < data.rows(); first += band) {
    parallel_blocks(context, data.cols(), 256, [&](Index left, Index right) {
      TileReader tiles(data);
      const auto own = sums.view().block(0, left, sums.rows(), right - left);
      for (Index top = first; top < std::min(data.rows(), first + band); top += height) {
        const auto tile = tiles.read(top, left, std::min(height, data.rows() - top), own.cols);
        dispatch([&](auto isa) { end_sums_kernel(isa, tile, own); });
      }
    });
  }
}

void add_sparse(const Data& data, Matrix& sums, const Context& context) {
  const auto add = [&](Index j, double value, double times) {
    if (std::isnan(value) || times == 0) return;
    sums(EndSums::count, j) += times;
    sums(EndSums::sum, j) += times * value;
    sums(EndSums::squares, j) += times * value * value;
    for (const auto& [end, sign] : {std::pair(EndSums::least, -1), std::pair(EndSums::most, 1)}) {
      if (sign * value < sign * sums(end, j)) continue;
      sums(end + 1, j) = times + (value == sums(end, j) ? sums(end + 1, j) : 0);
      sums(end, j) = value;
    }
  };
  std::vector<double> n_zeros(data.cols(), double(data.rows()));
  Nonzeros cells;
  for (Index row = 0; row < data.rows(); ++row) {
    if (row % 1024 == 0) check_cancelled(context);
    data.read_nonzeros(row, cells);
    for (std::size_t k = 0; k < cells.values.size(); ++k) {
      add(cells.columns[k], cells.values[k], 1);
      n_zeros[cells.columns[k]] -= 1;
    }
  }
  for (Index j = 0; j < data.cols(); ++j) add(j, 0, n_zeros[j]);
}

ColumnEnds ends_of(const Matrix& sums, Index j) {
  constexpr double far_deviations = 6;
  const double n = sums(EndSums::count, j);
  if (n == 0) return {};
  const double origin = sums(EndSums::origin, j);
  const double mean = sums(EndSums::sum, j) / n;
  ColumnEnds ends{{sums(EndSums::least, j), sums(EndSums::most, j)},
                  origin + mean,
                  std::sqrt(std::abs(sums(EndSums::squares, j) / n - mean * mean))};
  // The moments of the cells between the extremes, which a common code would otherwise swamp.
  const double low = ends.values[0] - origin;
  const double high = ends.values[1] - origin;
  const double n_low = sums(EndSums::n_least, j);
  const double n_high = sums(EndSums::n_most, j);
  const double n_rest = n - n_low - n_high;
  if (n_rest <= 0) return ends;
  const double centre = (sums(EndSums::sum, j) - n_low * low - n_high * high) / n_rest;
  const double square = sums(EndSums::squares, j) - n_low * low * low - n_high * high * high;
  const auto [nearer, farther] = std::minmax({centre - low, high - centre});
  const double spread = std::sqrt(std::max(0.0, square / n_rest - centre * centre));
  // Among a few evenly spaced values, the cells between may have no spread at all.
  const bool is_even = farther < 3 * nearer && n_low + n_high > n / 20;
  ends.is_far = (!is_even && !(farther <= far_deviations * spread)) ||
                std::ranges::any_of(ends.values, is_all_nines);
  return ends;
}

}  // namespace

std::vector<ColumnEnds> column_ends(const Data& data, const Context& context) {
  Matrix sums(EndSums::n_rows, data.cols());
  std::ranges::fill(sums.row(EndSums::least), INFINITY);
  std::ranges::fill(sums.row(EndSums::most), -INFINITY);
  (data.is_sparse() ? add_sparse : add_dense)(data, sums, context);
  std::vector<ColumnEnds> ends(data.cols());
  for (Index j = 0; j < data.cols(); ++j) ends[j] = ends_of(sums, j);
  return ends;
}

}  // namespace fewsense
