#include "counts/count_table.hpp"

#include <algorithm>
#include <numeric>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "core/tiles.hpp"
#include "core/value_scan.hpp"

namespace fewsense::counts {
namespace {

/// The totals of some of the rows.
struct Part {
  Matrix of_columns;
  std::vector<double> n_seen;
  bool are_counts = true;
};

}  // namespace

Totals check_counts(const Examples& examples, const Context& context, bool by_class) {
  // Sums of squares of larger totals would overflow in single precision.
  constexpr double max_row_total = 1e12;
  check_shapes(examples);
  std::optional<Totals> totals =
      by_class && !examples.labels.empty()
          ? count_totals(examples.rows, context, examples.labels, std::ssize(class_names(examples)))
          : count_totals(examples.rows, context);
  if (!totals)
    check_values(examples.rows, count_values, "the data", context, examples.column_names);
  const double greatest = std::ranges::max(totals.value().of_rows);
  require(greatest > 0, "the data holds no counts: every cell is zero");
  require_between("the greatest total of a row", greatest, 0, max_row_total);
  return std::move(*totals);
}

std::vector<double> Totals::column_means() const {
  std::vector<double> means(of_columns.cols());
  for (Index group = 0; group < of_columns.rows(); ++group) {
    std::ranges::transform(means, of_columns.row(group), means.begin(), std::plus());
  }
  for (double& total : means) total /= double(of_rows.size());
  return means;
}

std::vector<double> Totals::of_classes() const {
  std::vector<double> sums(of_columns.rows());
  as_vector(sums) = as_eigen(of_columns).rowwise().sum();
  return sums;
}

double Totals::mean_of_rows() const {
  return std::reduce(of_rows.begin(), of_rows.end()) / double(of_rows.size());
}

std::optional<Totals> count_totals(const Data& rows, const Context& context,
                                   std::span<const int> labels, Index n_classes) {
  // Each part has sums of its own, so there are few. Sums of counts are exact in any order.
  const Index n_parts = std::clamp<Index>(
      rows.rows() / (64 * n_classes), 1, std::max<Index>(1, 2'000'000 / (n_classes * rows.cols())));
  const Index part_rows =
      std::max<Index>(1, block_count(rows.rows(), std::min<Index>(n_parts, 16)));
  Totals totals{std::vector<double>(rows.rows())};
  std::vector<Part> parts(block_count(rows.rows(), part_rows));
  parallel_blocks(context, rows.rows(), part_rows, [&](Index begin, Index end) {
    Part part{Matrix(n_classes, rows.cols()), std::vector<double>(rows.cols())};
    Nonzeros cells;
    TileReader tiles(rows);
    for (Index row = begin; row < end; ++row) {
      const auto sums = part.of_columns.row(labels.empty() ? 0 : labels[row]);
      std::span<const double> values;
      if (rows.is_sparse()) {
        rows.read_nonzeros(row, cells);
        values = cells.values;
        for (std::size_t k = 0; k < values.size(); ++k) {
          sums[cells.columns[k]] += values[k];
          part.n_seen[cells.columns[k]] += std::min(values[k], 1.0);
        }
      } else {
        values = tiles.read(row, 0, 1, rows.cols()).row(0);
        as_vector(sums) += as_vector(values);
        // A count that is not zero is at least one.
        as_vector(part.n_seen) += as_vector(values).cwiseMin(1.0);
      }
      part.are_counts &= all_obey({values.data(), 1, std::ssize(values)}, count_values);
      totals.of_rows[row] = as_vector(values).sum();
    }
    parts[begin / part_rows] = std::move(part);
  });
  if (!std::ranges::all_of(parts, &Part::are_counts)) return std::nullopt;
  totals.of_columns = Matrix(n_classes, rows.cols());
  totals.n_seen.resize(rows.cols());
  for (const Part& part : parts) {
    as_eigen(totals.of_columns) += as_eigen(part.of_columns);
    as_vector(totals.n_seen) += as_vector(part.n_seen);
  }
  totals.n_entries = Index(as_vector(totals.n_seen).sum());
  return totals;
}

CountTable::CountTable(const Data& rows) : n_columns(rows.cols()) {
  Nonzeros cells;
  for (Index row = 0; row < rows.rows(); ++row) {
    rows.read_nonzeros(row, cells);
    append(cells);
  }
}

void CountTable::append(const Nonzeros& cells) {
  columns.insert(columns.end(), cells.columns.begin(), cells.columns.end());
  counts.insert(counts.end(), cells.values.begin(), cells.values.end());
  starts.push_back(std::ssize(counts));
}

Data CountTable::view() const {
  return Data::sparse(counts.data(), std::span(columns), std::span(starts), n_columns);
}

ColumnSubset::ColumnSubset(const Data& all, std::vector<Index> wanted, bool exactly)
    : columns(std::move(wanted)), rows(all) {
  if (columns.empty() || (!exactly && 2 * std::ssize(columns) > all.cols())) {
    columns = index_range(all.cols());
  }
  if (std::ssize(columns) == all.cols()) return;
  std::vector<std::int32_t> places(all.cols(), -1);
  for (Index k = 0; k < std::ssize(columns); ++k) places[columns[k]] = std::int32_t(k);
  copy_ = std::make_shared<CountTable>();
  copy_->n_columns = std::ssize(columns);
  Nonzeros cells;
  for (Index row = 0; row < all.rows(); ++row) {
    all.read_nonzeros(row, cells);
    std::size_t n_kept = 0;
    for (std::size_t k = 0; k < cells.values.size(); ++k) {
      cells.values[n_kept] = cells.values[k];
      cells.columns[n_kept] = places[cells.columns[k]];
      n_kept += std::size_t(cells.columns[n_kept] >= 0);
    }
    cells.values.resize(n_kept);
    cells.columns.resize(n_kept);
    copy_->append(cells);
  }
  rows = copy_->view();
}

CountTable CountTable::transposed() const {
  CountTable result;
  result.n_columns = n_rows();
  result.starts.resize(n_columns + 1);
  result.columns.resize(columns.size());
  result.counts.resize(counts.size());
  for (const std::int32_t column : columns) ++result.starts[column + 1];
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  std::vector<std::int64_t> next = result.starts;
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
