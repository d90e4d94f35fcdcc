#include "counts/count_table.hpp"

#include <algorithm>
#include <numeric>

#include "core/examples.hpp"
#include "core/require.hpp"
#include "core/tiles.hpp"

namespace fewsense::counts {

Totals check_counts(const Examples& examples, const Context& context, bool by_class) {
  // Sums of squares of larger totals would overflow in single precision.
  constexpr double max_row_total = 1e12;
  check_shapes(examples);
  check_values(examples.rows, count_values, "the data", context, examples.column_names);
  Totals totals =
      by_class && !examples.labels.empty()
          ? count_totals(examples.rows, examples.labels, std::ssize(class_names(examples)))
          : count_totals(examples.rows);
  const double greatest = std::ranges::max(totals.of_rows);
  require(greatest > 0, "the data holds no counts: every cell is zero");
  require_between("the greatest total of a row", greatest, 0, max_row_total);
  return totals;
}

Matrix Totals::column_means() const {
  Matrix means(1, of_columns.cols());
  for (Index group = 0; group < of_columns.rows(); ++group) {
    std::ranges::transform(means, of_columns.row(group), means.begin(), std::plus());
  }
  for (double& total : means) total /= double(of_rows.size());
  return means;
}

double Totals::mean_of_rows() const {
  return std::reduce(of_rows.begin(), of_rows.end()) / double(of_rows.size());
}

Totals count_totals(const Data& rows, std::span<const int> labels, Index n_classes) {
  Totals totals{std::vector<double>(rows.rows()), Matrix(n_classes, rows.cols())};
  Nonzeros cells;
  TileReader tiles(rows);
  for (Index row = 0; row < rows.rows(); ++row) {
    const auto sums = totals.of_columns.row(labels.empty() ? 0 : labels[row]);
    std::span<const double> values;
    if (rows.is_sparse()) {
      rows.read_nonzeros(row, cells);
      values = cells.values;
      for (std::size_t k = 0; k < values.size(); ++k) sums[cells.columns[k]] += values[k];
      totals.n_entries += std::ssize(values);
    } else {
      values = tiles.read(row, 0, 1, rows.cols()).row(0);
      std::ranges::transform(sums, values, sums.begin(), std::plus());
      totals.n_entries += rows.cols() - std::ranges::count(values, 0.0);
    }
    totals.of_rows[row] = std::reduce(values.begin(), values.end());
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
