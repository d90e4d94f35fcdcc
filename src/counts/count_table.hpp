#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/data.hpp"

namespace fewsense::counts {

struct Totals {
  std::vector<double> of_rows;
  /// groups x columns.
  Matrix of_columns;
  Index n_entries = 0;

  double mean_of_rows() const;
  /// 1 x columns, over all the groups.
  std::vector<double> column_means() const;
};

/// With `labels`, the columns are totalled for each of `n_classes`; without, for one group.
/// Empty if a cell is not a count.
std::optional<Totals> count_totals(const Data& rows, const Context& context,
                                   std::span<const int> labels = {}, Index n_classes = 1);

/// Refuses cells that are not counts, and a table with none. Returns the totals, for each class if
/// `by_class`.
Totals check_counts(const Examples& examples, const Context& context, bool by_class = false);

/// Compressed sparse rows.
struct CountTable {
  Index n_columns = 0;
  std::vector<Index> starts = {0};
  std::vector<std::int32_t> columns;
  std::vector<float> counts;

  explicit CountTable(const Data& rows);
  CountTable() = default;

  Index n_rows() const { return std::ssize(starts) - 1; }
  std::span<const std::int32_t> columns_of(Index row) const {
    return std::span(columns).subspan(starts[row], starts[row + 1] - starts[row]);
  }
  CountTable transposed() const;
};

}  // namespace fewsense::counts
