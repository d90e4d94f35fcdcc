#include "pipeline/count_limits.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/require.hpp"
#include "core/tiles.hpp"

namespace fewsense {
namespace {

/// A reading is absurd if its multiple of the usual is at least the first of these, and is the
/// second times that of the sample's others. Another depth would raise those too.
constexpr double least_absurd_multiple = 10;
constexpr double absurd_lead = 100;
/// Words come in bursts, so a reading that the examples hardly showed may still give this many.
constexpr double least_usual_count = 10;

}  // namespace

CountLimits CountLimits::fit(const Data& readings, double added) {
  CountLimits limits{std::vector<double>(readings.cols(), least_usual_count + added)};
  Nonzeros cells;
  for (Index row = 0; row < readings.rows(); ++row) {
    readings.read_nonzeros(row, cells);
    for (std::size_t k = 0; k < cells.values.size(); ++k) {
      double& usual = limits.usual[cells.columns[k]];
      usual = std::max(usual, cells.values[k] + added);
    }
  }
  return limits;
}

void CountLimits::check(Index n_readings) const {
  require(usual.empty() || std::ssize(usual) == n_readings,
          "the decoder's limits do not match its readings");
  for (const double count : usual) require_between("a usual count", count, 1, 1e300);
}

bool CountLimits::screen(std::span<double> readings) const {
  // The others are judged by the greatest that is left without a few, which may all be absurd.
  std::array<double, 4> greatest{};
  Index n_live = 0;
  for (std::size_t j = 0; j < readings.size(); ++j) {
    if (readings[j] < 0) readings[j] = NAN;
    if (std::isnan(readings[j])) continue;
    ++n_live;
    double multiple = usual.empty() ? 0 : readings[j] / usual[j];
    for (double& kept : greatest) {
      if (multiple > kept) std::swap(multiple, kept);
    }
  }
  if (n_live < 2) return n_live > 0;
  const double others = greatest.at(std::clamp<Index>(n_live / 4, 1, std::ssize(greatest) - 1));
  const double most = std::max(least_absurd_multiple, absurd_lead * others);
  for (std::size_t j = 0; j < usual.size(); ++j) {
    if (readings[j] > most * usual[j]) readings[j] = NAN;
  }
  return true;
}

bool CountLimits::are_usual(std::span<const double> readings) const {
  // With no early exit, the loops are vectorised.
  double found = 0;
  for (const double reading : readings) found = reading >= 0 ? found : 1;
  for (std::size_t j = 0; j < usual.size(); ++j) {
    found = readings[j] <= least_absurd_multiple * usual[j] ? found : 1;
  }
  return found == 0;
}

std::vector<Index> CountLimits::doubtful_rows(const Data& readings, Index begin, Index end) const {
  std::vector<Index> rows;
  if (readings.is_sparse()) {
    Nonzeros cells;
    for (Index row = begin; row < end; ++row) {
      readings.read_nonzeros(row, cells);
      bool are_good = true;
      for (std::size_t k = 0; k < cells.values.size(); ++k) {
        const double most = usual.empty() ? HUGE_VAL : usual[cells.columns[k]];
        are_good &= cells.values[k] >= 0 && cells.values[k] <= least_absurd_multiple * most;
      }
      if (!are_good) rows.push_back(row);
    }
    return rows;
  }
  TileReader tiles(readings);
  const Index step = TileReader::rows_for(readings.cols());
  for (Index first = begin; first < end; first += step) {
    const auto tile = tiles.read(first, 0, std::min(step, end - first), readings.cols());
    for (Index i = 0; i < tile.rows; ++i) {
      if (!are_usual(tile.row(i))) rows.push_back(first + i);
    }
  }
  return rows;
}

}  // namespace fewsense
