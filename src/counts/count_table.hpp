#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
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
  /// By column, the rows in which it has a count.
  std::vector<double> n_seen;
  Index n_entries = 0;

  double mean_of_rows() const;
  std::vector<double> of_classes() const;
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
  std::vector<std::int64_t> starts = {0};
  std::vector<std::int32_t> columns;
  std::vector<float> counts;

  explicit CountTable(const Data& rows);
  CountTable() = default;

  Index n_rows() const { return std::ssize(starts) - 1; }
  std::span<const std::int32_t> columns_of(Index row) const {
    return std::span(columns).subspan(starts[row], starts[row + 1] - starts[row]);
  }
  CountTable transposed() const;
  /// Adds a row.
  void append(const Nonzeros& cells);
  /// It lasts as long as this does.
  Data view() const;
};

/// It reorders the values.
inline double quantile(std::span<double> values, double share) {
  const auto place = values.begin() + Index(share * double(values.size()));
  std::ranges::nth_element(values, place);
  return *place;
}

template <class Values>
auto elements_at(const Values& values, std::span<const Index> places) {
  std::vector<typename Values::value_type> elements;
  for (const Index place : places) elements.push_back(values[place]);
  return elements;
}

/// A table with only some of its columns, so that work on it need not pass over the others.
struct ColumnSubset {
  /// `wanted` are rising. Unless `exactly`, it has all the columns if they are most of them, which
  /// saves a copy.
  ColumnSubset(const Data& all, std::vector<Index> wanted, bool exactly = false);

  /// Those of a value for each column, or none if there are none.
  std::vector<double> of(std::span<const double> values) const {
    return values.empty() ? std::vector<double>() : elements_at(values, columns);
  }

  std::vector<Index> columns;
  Data rows;

 private:
  std::shared_ptr<CountTable> copy_;
};

}  // namespace fewsense::counts
