#include "evaluation/dependence.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/examples.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "evaluation/neighbours.hpp"

namespace fewsense {
namespace {

/// Rows are first told apart by this many columns, so that a wide table is not read whole.
constexpr Index n_telling_columns = 64;

std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  hash = (hash ^ (hash >> 32U)) * 0xd6e8feb86659fd93;
  return hash ^ (hash >> 32U);
}

std::uint64_t bits_of(double value) {
  return std::isnan(value) ? 1 : std::bit_cast<std::uint64_t>(value + 0.0);
}

/// A hash of each row's middle `width` cells, or of all that a sparse row holds.
std::vector<std::uint64_t> row_hashes(const Data& rows, Index width, const Context& context) {
  std::vector<std::uint64_t> hashes(rows.rows());
  const Index step = rows.is_sparse() ? 512 : std::max<Index>(1, 32'768 / width);
  parallel_blocks(context, rows.rows(), step, [&](Index begin, Index end) {
    Nonzeros sparse;
    Matrix cells = Matrix::unset(end - begin, rows.is_sparse() ? 0 : width);
    if (!rows.is_sparse()) rows.read_block(begin, (rows.cols() - width) / 2, cells.view());
    for (Index row = begin; row < end; ++row) {
      std::uint64_t hash = 1;
      if (rows.is_sparse()) rows.read_nonzeros(row, sparse);
      for (const std::int32_t column : sparse.columns) hash = mixed(hash, column);
      for (const double value : sparse.values) hash = mixed(hash, bits_of(value));
      for (const double value : cells.row(row - begin)) hash = mixed(hash, bits_of(value));
      hashes[row] = hash;
    }
  });
  return hashes;
}

/// For each hash, the position of the first that equals it.
std::vector<Index> first_equal(const std::vector<std::uint64_t>& hashes) {
  std::vector<std::int64_t> table(std::bit_ceil(2 * hashes.size()), -1);
  const std::size_t mask = table.size() - 1;
  std::vector<Index> firsts(hashes.size());
  for (Index i = 0; i < std::ssize(hashes); ++i) {
    std::size_t slot = hashes[i] & mask;
    while (table[slot] >= 0 && hashes[table[slot]] != hashes[i]) slot = (slot + 1) & mask;
    if (table[slot] < 0) table[slot] = i;
    firsts[i] = table[slot];
  }
  return firsts;
}

std::vector<Index> group_sizes(const std::vector<Index>& firsts) {
  std::vector<Index> sizes(firsts.size());
  for (const Index first : firsts) ++sizes[first];
  return sizes;
}

/// For each row, the first that is the same in every cell.
std::vector<Index> first_copies(const Data& rows, const Context& context) {
  const Index width = std::min(n_telling_columns, rows.cols());
  std::vector<Index> firsts = first_equal(row_hashes(rows, width, context));
  if (width == rows.cols() || rows.is_sparse()) return firsts;
  const std::vector<Index> sizes = group_sizes(firsts);
  std::vector<Index> alike = index_range(rows.rows());
  std::erase_if(alike, [&](Index row) { return sizes[firsts[row]] == 1; });
  const std::vector<Index> among =
      first_equal(row_hashes(rows.select_rows(alike), rows.cols(), context));
  for (std::size_t i = 0; i < alike.size(); ++i) firsts[alike[i]] = alike[among[i]];
  return firsts;
}

/// The chance that two rows agree if their columns are independent. In a few columns of a few
/// levels it is high: new samples then repeat old ones too, and equal rows are no copies.
double chance_of_agreeing(const Data& rows) {
  if (rows.cols() > n_telling_columns) return 0;
  constexpr Index most_rows = 2000;
  const Index n = std::min(most_rows, rows.rows());
  std::vector<Index> sample(n);
  for (Index i = 0; i < n; ++i) sample[i] = i * rows.rows() / n;
  const Matrix columns = read_all(rows.select_rows(sample)).transposed();
  double chance = 1;
  for (Index j = 0; j < columns.rows(); ++j) {
    std::vector<std::uint64_t> hashes;
    for (const double value : columns.row(j)) hashes.push_back(mixed(1, bits_of(value)));
    double n_pairs = 0;
    for (const Index size : group_sizes(first_equal(hashes))) n_pairs += double(size * (size - 1));
    chance *= n_pairs / double(n * (n - 1));
  }
  return chance;
}

/// Groups of equal rows, each numbered as its first row; empty if there are no copies.
std::vector<Index> duplicate_groups(const Data& rows, const Context& context) {
  const Index n = rows.rows();
  std::vector<Index> groups = first_copies(rows, context);
  const std::vector<Index> sizes = group_sizes(groups);
  // A row that fills over a fifth of the table, such as a blank one, is a usual value and no copy.
  double n_pairs = 0;
  for (Index row = 0; row < n; ++row) {
    if (5 * sizes[groups[row]] > n) groups[row] = row;
    if (groups[row] != row) n_pairs += double(sizes[groups[row]]) / 2;
  }
  const double margin = 5;
  if (n_pairs == 0 || n_pairs < margin * chance_of_agreeing(rows) * double(n * (n - 1)) / 2)
    return {};
  return groups;
}

}  // namespace

Dependence settle_dependence(Examples& examples, const Context& context) {
  const bool may_infer = std::exchange(examples.infer_groups, false);
  if (!examples.groups.empty()) return Dependence::groups;
  if (examples.time_ordered) return Dependence::time;
  if (!may_infer) return Dependence::none;

  const std::vector<Index> copies = duplicate_groups(examples.rows, context);
  std::vector<Index> originals = index_range(examples.rows.rows());
  if (!copies.empty()) std::erase_if(originals, [&](Index row) { return copies[row] != row; });
  if (!neighbours_are_alike(examples, originals, context)) {
    examples.groups = copies;
    return copies.empty() ? Dependence::none : Dependence::duplicates;
  }
  examples.groups = blocks_of_neighbours(examples);
  for (std::size_t row = 0; row < copies.size(); ++row) {
    examples.groups[row] = examples.groups[copies[row]];
  }
  return Dependence::neighbours;
}

}  // namespace fewsense
