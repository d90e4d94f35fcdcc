#include "counts/count_table.hpp"

#include <algorithm>
#include <numeric>

#include "core/examples.hpp"
#include "core/require.hpp"

namespace fewsense::counts {

void check_counts(const Examples& examples, const Context& context) {
  // Sums of squares of larger totals would overflow in single precision.
  constexpr double max_row_total = 1e12;
  check_shapes(examples);
  check_values(examples.rows, count_values, "the data", context, examples.column_names);
  const double greatest = std::ranges::max(count_totals(examples.rows).of_rows);
  require(greatest > 0, "the data holds no counts: every cell is zero");
  require_between("the greatest total of a row", greatest, 0, max_row_total);
}

double Totals::mean_of_rows() const {
  return std::reduce(of_rows.begin(), of_rows.end()) / double(of_rows.size());
}

Totals count_totals(const Data& rows, std::span<const int> labels, Index n_classes) {
  Totals totals{std::vector<double>(rows.rows()), Matrix(n_classes, rows.cols())};
  Nonzeros cells;
  for (Index row = 0; row < rows.rows(); ++row) {
    rows.read_nonzeros(row, cells);
    const auto sums = totals.of_columns.row(labels.empty() ? 0 : labels[row]);
    for (std::size_t k = 0; k < cells.values.size(); ++k) sums[cells.columns[k]] += cells.values[k];
    totals.of_rows[row] = std::reduce(cells.values.begin(), cells.values.end());
    totals.n_entries += std::ssize(cells.values);
  }
  return totals;
}

CountTable::CountTable(const Data& rows) : n_columns(rows.cols()) {
  Nonzeros cells;
  for (Index row = 0; row < rows.rows(); ++row) {
    rows.read_nonzeros(row, cells);
    columns.insert(columns.end(), cells.columns.begin(), cells.columns.end());
    counts.insert(counts.end(), cells.values.begin(), cells.values.end());
    starts.push_back(std::ssize(counts));
  }
}

CountTable CountTable::transposed() const {
  CountTable result;
  result.n_columns = n_rows();
  result.starts.resize(n_columns + 1);
  result.columns.resize(columns.size());
  result.counts.resize(counts.size());
  for (const std::int32_t column : columns) ++result.starts[column + 1];
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  std::vector<Index> next = result.starts;
  for (Index row = 0; row < n_rows(); ++row) {
    for (Index k = starts[row]; k < starts[row + 1]; ++k) {
      const Index place = next[columns[k]]++;
      result.columns[place] = std::int32_t(row);
      result.counts[place] = counts[k];
    }
  }
  return result;
}

}  // namespace fewsense::counts
