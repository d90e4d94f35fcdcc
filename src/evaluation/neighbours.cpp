#include "evaluation/neighbours.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/order.hpp"

namespace fewsense {
namespace {

constexpr Index most_compared = 1000;
constexpr Index most_compared_columns = 256;
/// Likeness is 1 - (distance to the neighbour) / (distance to the other row). For Gaussian columns
/// these are correlations of 0.28 over all columns, or 0.75 in each of two.
constexpr double likeness_of_all = 0.15;
constexpr double likeness_of_few = 0.5;
/// The likeness must also lie this many standard errors above one that would do no harm.
constexpr double least_evidence = 5;
constexpr double harmless_likeness = 0.05;

/// Rows, each with its neighbour and with another row that has as like an answer.
struct Triples {
  std::vector<Index> rows;
  std::vector<Index> neighbours;
  std::vector<Index> others;

  void add(Index row, Index neighbour, Index other) {
    rows.push_back(row);
    neighbours.push_back(neighbour);
    others.push_back(other);
  }
};

std::vector<std::vector<Index>> split_by_class(const Examples& examples,
                                               std::span<const Index> rows) {
  std::vector<std::vector<Index>> classes(examples.labels.empty() ? 1
                                                                  : class_names(examples).size());
  for (const Index row : rows)
    classes[examples.labels.empty() ? 0 : examples.labels[row]].push_back(row);
  return classes;
}

Triples triples_within_classes(const Examples& examples, std::span<const Index> rows) {
  // The seed is fixed, since how rows depend on each other is a fact about the table.
  Random random(Stream(0, "other rows"));
  const Index step = std::ssize(rows) / most_compared + 1;
  Triples triples;
  Index n_seen = 0;
  for (const std::vector<Index>& members : split_by_class(examples, rows)) {
    const Index n = std::ssize(members);
    for (Index i = 0; i + 1 < n; ++i) {
      if (n_seen++ % step != 0) continue;
      triples.add(members[i], members[i + 1], members[(i + 1 + random.below(n - 1)) % n]);
    }
  }
  return triples;
}

/// In a table that is sorted by this target the two rows are the same, which shows nothing.
Triples triples_by_target(const Examples& examples, std::span<const Index> rows, Index target) {
  std::vector<std::pair<double, Index>> order;
  for (Index i = 0; i + 1 < std::ssize(rows); ++i) {
    const double value = examples.targets(rows[i], target);
    if (!std::isnan(value)) order.emplace_back(value, i);
  }
  std::ranges::sort(order);
  Random random(Stream(0, "other rows"));
  Triples triples;
  for (Index k = 0; k + 1 < std::ssize(order); k += std::ssize(order) / most_compared + 1) {
    const auto ties =
        std::ranges::equal_range(order, order[k].first, {}, &std::pair<double, Index>::first);
    const Index first = ties.begin() - order.begin();
    const Index n = std::ssize(ties);
    const Index other = n > 1 ? first + (k - first + 1 + random.below(n - 1)) % n : k + 1;
    triples.add(rows[order[k].second], rows[order[k].second + 1], rows[order[other].second]);
  }
  return triples;
}

/// Evenly spaced columns of the rows or, where they are sparse, sums of every so many.
Matrix sketch(const Data& table, std::span<const Index> rows, const Context& context) {
  const Data selected = table.select_rows(rows);
  std::vector<Index> columns = index_range(std::min(most_compared_columns, table.cols()));
  const Index width = std::ssize(columns);
  for (Index& column : columns) column = column * table.cols() / width;
  if (!table.is_sparse()) return read_columns(selected, columns, context);
  Matrix sums(selected.rows(), width);
  Nonzeros cells;
  for (Index row = 0; row < sums.rows(); ++row) {
    selected.read_nonzeros(row, cells);
    for (std::size_t k = 0; k < cells.values.size(); ++k)
      sums(row, cells.columns[k] % width) += cells.values[k];
  }
  return sums;
}

/// Distances to neighbours and to other rows, pair by pair.
struct Distances {
  std::vector<double> near;
  std::vector<double> far;

  double likeness() const {
    const double far_sum = as_vector(far).sum();
    return far_sum > 0 ? 1 - as_vector(near).sum() / far_sum : 0;
  }
  bool show(double least_likeness) const {
    const Eigen::ArrayXd leads = as_vector(far) - as_vector(near);
    const double error = std::sqrt((leads - leads.mean()).square().sum()) / as_vector(far).sum();
    return likeness() > std::max(least_likeness, harmless_likeness + least_evidence * error);
  }
};

bool show_likeness(const Data& table, const Triples& triples, const Context& context) {
  constexpr Index least_compared = 12;
  const Index n = std::ssize(triples.rows);
  if (n < least_compared) return false;
  const Matrix rows = sketch(table, triples.rows, context).transposed();
  const Matrix neighbours = sketch(table, triples.neighbours, context).transposed();
  const Matrix others = sketch(table, triples.others, context).transposed();
  Distances all{std::vector<double>(n), std::vector<double>(n)};
  Distances column = all;
  // It is left out of the sum, since it may be what the table was sorted by.
  Distances most_alike = all;
  int n_alike_columns = 0;
  for (Index j = 0; j < rows.rows(); ++j) {
    double total = 0;
    for (Index i = 0; i < n; ++i) {
      column.near[i] = std::abs(rows(j, i) - neighbours(j, i));
      column.far[i] = std::abs(rows(j, i) - others(j, i));
      if (!std::isfinite(column.near[i] + column.far[i])) column.near[i] = column.far[i] = 0;
      total += column.near[i] + column.far[i];
    }
    if (!(total > 0)) continue;
    as_vector(column.near) /= total;
    as_vector(column.far) /= total;
    n_alike_columns += int(column.show(likeness_of_few));
    if (column.likeness() > most_alike.likeness()) std::swap(column, most_alike);
    as_vector(all.near) += as_vector(column.near);
    as_vector(all.far) += as_vector(column.far);
  }
  return n_alike_columns >= 2 || all.show(likeness_of_all);
}

}  // namespace

bool neighbours_are_alike(const Examples& examples, std::span<const Index> rows,
                          const Context& context) {
  if (!examples.labels.empty() || examples.targets.empty()) {
    return show_likeness(examples.rows, triples_within_classes(examples, rows), context);
  }
  constexpr Index most_targets = 8;
  return std::ranges::all_of(
      index_range(std::min(most_targets, examples.targets.cols())), [&](Index target) {
        return show_likeness(examples.rows, triples_by_target(examples, rows, target), context);
      });
}

std::vector<Index> blocks_of_neighbours(const Examples& examples) {
  constexpr Index n_blocks = 5;
  std::vector<Index> blocks(examples.rows.rows());
  for (const std::vector<Index>& members :
       split_by_class(examples, index_range(std::ssize(blocks)))) {
    const Index n = std::ssize(members);
    for (Index begin = 0, end = 0; begin < n; begin = end) {
      for (end = begin + 1; end < n && members[end] == members[end - 1] + 1;) ++end;
      const bool stays_whole = 5 * (end - begin) <= 3 * n;
      for (Index i = begin; i < end; ++i) {
        blocks[members[i]] = n_blocks * (stays_whole ? begin + end : 2 * i + 1) / (2 * n);
      }
    }
    // A class of one row is never tested, and would keep its whole group from being tested too.
    if (n == 1) blocks[members[0]] = n_blocks;
  }
  return blocks;
}

}  // namespace fewsense
