#include "design/stuck.hpp"

#include <algorithm>
#include <cmath>

#include "core/examples.hpp"

namespace fewsense {
namespace {

/// Looks only at rows that are so far apart that any stuck run holds two of them.
bool may_be_stuck(const Data& readings, std::span<const Index> longest_runs) {
  Index shortest = readings.rows();
  for (const Index run : longest_runs) shortest = run > 0 ? std::min(shortest, run) : shortest;
  if (shortest == readings.rows()) return false;
  const Index step = std::max<Index>(1, shortest / 2);
  Matrix rows(2, readings.cols(), NAN);
  std::vector<Index> repeats(readings.cols());
  for (Index row = 0, turn = 0; row < readings.rows(); row += step, turn = 1 - turn) {
    readings.read_block(row, 0, rows.view().row_range(turn, turn + 1));
    for (Index j = 0; j < readings.cols(); ++j) {
      repeats[j] = rows(0, j) == rows(1, j) ? repeats[j] + 1 : 0;
      if (repeats[j] > 0 && longest_runs[j] > 0 && (repeats[j] + 2) * step > longest_runs[j]) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

Matrix without_stuck_readings(const Data& readings, std::span<const Index> longest_runs) {
  if (!may_be_stuck(readings, longest_runs)) return {};
  Matrix cells = read_all(readings);
  // How many rows up to each have differed from the one before.
  std::vector<Index> changes(cells.rows());
  const auto are_alike = [](double a, double b) { return !(a < b || a > b); };
  for (Index i = 1; i < cells.rows(); ++i) {
    changes[i] =
        changes[i - 1] + Index(!std::ranges::equal(cells.row(i), cells.row(i - 1), are_alike));
  }
  bool found = false;
  for (Index j = 0; j < cells.cols(); ++j) {
    for (Index first = 0, end = 0; first < cells.rows() && longest_runs[j] > 0; first = end) {
      for (end = first + 1; end < cells.rows() && cells(end, j) == cells(first, j);) ++end;
      if (changes[end - 1] - changes[first] < longest_runs[j]) continue;
      found = true;
      for (Index i = first; i < end; ++i) cells(i, j) = NAN;
    }
  }
  return found ? cells : Matrix();
}

}  // namespace fewsense
