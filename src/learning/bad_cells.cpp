#include "learning/bad_cells.hpp"

#include <algorithm>
#include <bit>
#include <bitset>
#include <cmath>
#include <map>
#include <utility>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "learning/column_ends.hpp"
#include "learning/tails.hpp"

namespace fewsense {
namespace {

struct BadCellSettings {
  /// Against a clean table having any cell that is called wild.
  double odds = 200;
  /// No column is judged by fewer cells than this that differ from its median.
  Index least_cells = 8;
  /// A code need only be this many times as far from the median as any other cell on its side.
  double code_gap = 3;
  /// More cells than these shares are a second cluster, not faults.
  double most_wild = 0.05;
  double most_coded = 0.48;
  /// Rows stand out if their mean is this many standard errors further off than the greatest that
  /// chance would give. No one row counts for more than `most_from_a_row`.
  double signal_margin = 1.7;
  double most_from_a_row = 3.5;
  /// A spike is also signal if this many other columns are this many standard deviations off with
  /// it. But a row that is off in most columns is no sample at all.
  Index least_companions = 2;
  double companion_score = 6;
};
constexpr BadCellSettings bad_cell_settings;

/// What a close look at one column found.
struct Gaps {
  double median = 0;
  /// Cells further than this from the median are parted from the rest.
  double reach = INFINITY;
  /// For each extreme: half way to the next value, and whether it lies far enough off for a code.
  std::array<double, 2> inner{-INFINITY, INFINITY};
  std::array<bool, 2> is_apart{};
};

/// Whether any gap could be wide enough, which is far quicker to tell than where it is.
bool skips_an_octave(std::span<const double> values, double median) {
  std::bitset<2048> octaves;
  for (const double value : values) {
    if (value != median) octaves.set(std::bit_cast<std::uint64_t>(std::abs(value - median)) >> 52);
  }
  return (octaves & ~(octaves << 1)).count() > 1;
}

/// `values` has the column's valid cells but for `n_zeros` zeros.
Gaps find_gaps(std::vector<double> values, Index n_zeros, const ColumnEnds& ends, Index n_columns) {
  constexpr auto& settings = bad_cell_settings;
  const Index n = std::ssize(values) + n_zeros;
  Gaps gaps;
  if (2 * n_zeros <= n) {
    values.resize(n, 0.0);
    std::ranges::nth_element(values, values.begin() + n / 2);
    gaps.median = values[n / 2];
  }
  for (const int side : {0, 1}) {
    const double sign = side == 0 ? -1 : 1;
    const double end = sign * (ends.values[side] - gaps.median);
    double next = 0;
    double others = 0;
    Index n_others = 0;
    Index n_at_end = 0;
    for (const double value : values) {
      const double distance = sign * (value - gaps.median);
      n_at_end += Index(distance == end);
      if (std::abs(distance) >= end || distance == 0) continue;
      next = std::max(next, distance);
      others += std::abs(distance);
      ++n_others;
    }
    if (n_others < settings.least_cells || double(n_at_end) > settings.most_coded * double(n))
      continue;
    gaps.inner[side] = gaps.median + sign * (next + end) / 2;
    gaps.is_apart[side] = end > settings.code_gap * std::max(next, others / double(n_others));
  }
  if (!skips_an_octave(values, gaps.median)) return gaps;

  std::erase(values, gaps.median);
  for (double& value : values) value = std::abs(value - gaps.median);
  const Index size = std::ssize(values);
  const Index first = std::max(settings.least_cells, size - Index(settings.most_coded * double(n)));
  std::ranges::sort(values);
  for (Index i = first; i < size; ++i) {
    const bool few = double(size - i) <= std::max(2.0, settings.most_wild * double(n));
    if ((few || values[i] == values.back()) && values[i] > settings.code_gap * values[i - 1] &&
        values[i] > tail_limit(std::span(values).first(i), settings.odds * double(n_columns))) {
      gaps.reach = std::sqrt(values[i - 1]) * std::sqrt(values[i]);
      break;
    }
  }
  return gaps;
}

/// The rows, or the targets, under examination.
class Table {
 public:
  Table(const Data& cells, std::span<const std::string> names, const Context& context)
      : data(cells), names(names), ends(column_ends(cells, context)) {
    std::vector<Index> far;
    for (Index j = 0; j < data.cols(); ++j) {
      if (ends[j].is_far && std::isfinite(ends[j].values[1] - ends[j].values[0])) far.push_back(j);
    }
    examine(far, context);
  }

  /// Finds the gaps of those of the columns, which rise, that have not been examined.
  void examine(std::vector<Index> columns, const Context& context) {
    std::erase_if(columns, [&](Index j) { return gaps.contains(j); });
    const Index batch =
        std::max<Index>(16, (data.is_sparse() ? 400'000'000 : 4'000'000) / data.rows());
    for (Index first = 0; first < std::ssize(columns); first += batch) {
      const auto some =
          std::span(columns).subspan(first, std::min(batch, std::ssize(columns) - first));
      auto values = nonzeros_of(some, context);
      std::vector<Gaps> found(some.size());
      parallel_for(context, std::ssize(some), [&](Index k) {
        const Index n_zeros = data.rows() - std::ssize(values[k]);
        std::erase_if(values[k], [](double value) { return std::isnan(value); });
        found[k] = find_gaps(std::move(values[k]), n_zeros, ends[some[k]], data.cols());
      });
      for (std::size_t k = 0; k < some.size(); ++k) gaps[some[k]] = found[k];
    }
  }

  Data data;
  std::span<const std::string> names;
  std::vector<ColumnEnds> ends;
  std::map<Index, Gaps> gaps;
  std::map<Index, Data::Bounds> bounds;

 private:
  std::vector<std::vector<double>> nonzeros_of(std::span<const Index> columns,
                                               const Context& context) const {
    std::vector<std::vector<double>> values(columns.size());
    if (data.is_sparse()) {
      std::vector<std::int32_t> places(data.cols(), -1);
      for (std::size_t k = 0; k < columns.size(); ++k) places[columns[k]] = std::int32_t(k);
      Nonzeros cells;
      for (Index row = 0; row < data.rows(); ++row) {
        data.read_nonzeros(row, cells);
        for (std::size_t k = 0; k < cells.values.size(); ++k) {
          if (places[cells.columns[k]] >= 0)
            values[places[cells.columns[k]]].push_back(cells.values[k]);
        }
      }
      return values;
    }
    const Matrix cells = read_columns(data, columns, context).transposed();
    for (Index k = 0; k < cells.rows(); ++k) {
      std::ranges::remove_copy(cells.row(k), std::back_inserter(values[k]), 0.0);
    }
    return values;
  }
};

/// Hides the codes, and returns them.
std::vector<double> hide_codes(Table& table, const Context& context) {
  std::map<double, std::vector<Index>> columns_ending_in;
  for (const auto& [j, gaps] : table.gaps) {
    for (const int side : {0, 1}) {
      const double end = table.ends[j].values[side];
      const bool is_parted = end != 0 && std::abs(end - gaps.median) > gaps.reach;
      if (gaps.is_apart[side] && (is_parted || is_all_nines(end))) columns_ending_in[end];
    }
  }
  for (Index j = 0; j < table.data.cols() && !columns_ending_in.empty(); ++j) {
    for (const double end : table.ends[j].values) {
      const auto found = columns_ending_in.find(end);
      if (found != columns_ending_in.end()) found->second.push_back(j);
    }
  }
  std::vector<double> codes;
  for (const auto& [code, columns] : columns_ending_in) {
    const auto side = [&, value = code](Index j) { return int(table.ends[j].values[1] == value); };
    // The top of a scale, such as 255, also ends many columns, but stands apart in few of them.
    const Index n_apart = std::ranges::count_if(columns, [&](Index j) {
      return table.gaps.contains(j) && table.gaps[j].is_apart[side(j)];
    });
    if (2 * n_apart < std::ssize(columns) || (n_apart < 2 && !is_all_nines(code))) continue;
    codes.push_back(code);
    table.examine(columns, context);
    for (const Index j : columns) {
      Data::Bounds& bounds = table.bounds.try_emplace(j, Data::Bounds{j}).first->second;
      (side(j) == 0 ? bounds.low : bounds.high) = table.gaps[j].inner[side(j)];
    }
  }
  return codes;
}

/// Whether the rows, in which a column of `own` has the given wild values, differ from the rest in
/// their labels or in another column.
bool stand_out(std::span<const Index> rows, std::span<const double> wild, const Table& own,
               Index column, std::span<const Table> tables, std::span<const int> labels) {
  constexpr auto& settings = bad_cell_settings;
  const auto n = double(rows.size());
  double greatest = 0;
  double n_tried = 1;
  std::vector<Index> companions(rows.size());
  for (const Table& table : tables) {
    Matrix row(1, table.data.cols());
    std::vector<double> sums(row.cols());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      table.data.read_block(rows[i], 0, row.view());
      for (Index j = 0; j < row.cols(); ++j) {
        const double score = (row(0, j) - table.ends[j].mean) / table.ends[j].deviation;
        // The same value elsewhere in the row is the same fault.
        if (std::isnan(score) || row(0, j) == wild[i] || (&table == &own && j == column)) continue;
        companions[i] += Index(std::abs(score) > settings.companion_score);
        sums[j] += std::clamp(score, -settings.most_from_a_row, settings.most_from_a_row);
      }
    }
    greatest = std::max(greatest, as_vector(sums).cwiseAbs().maxCoeff() / std::sqrt(n));
    n_tried += double(row.cols());
  }
  const auto is_shared = [&](Index count) {
    return count >= settings.least_companions && 2 * double(count) < n_tried;
  };
  if (2 * double(std::ranges::count_if(companions, is_shared)) >= n) return true;
  if (greatest > std::sqrt(2 * std::log(n_tried)) + settings.signal_margin) return true;

  std::map<int, double> counts;
  for (const Index row : rows) counts[labels.empty() ? 0 : labels[row]] += 1;
  return !labels.empty() && std::ranges::any_of(counts, [&](const auto& label_and_count) {
    // Chernoff's bound on the chance of so many rows of one class.
    const auto [label, count] = label_and_count;
    const double usual = double(std::ranges::count(labels, label)) / double(labels.size());
    const double rest = n - count;
    const double surprise = count * std::log(count / n / usual) +
                            (rest > 0 ? rest * std::log(rest / n / (1 - usual)) : 0);
    return count > n * usual && count > 1 && surprise > std::log(settings.odds);
  });
}

/// Hides the wild cells that are not signal, and describes the first few.
void hide_wild_cells(Table& table, std::span<const Table> tables, std::span<const int> labels,
                     const Context& context, std::vector<std::string>& described) {
  constexpr Index most_tested_rows = 200;
  for (const auto& [j, gaps] : table.gaps) {
    if (std::isinf(gaps.reach)) continue;
    const Matrix cells = read_columns(table.data, std::array{j}, context);
    std::vector<Index> rows;
    std::vector<double> wild;
    for (Index i = 0; i < cells.rows() && std::ssize(rows) < most_tested_rows; ++i) {
      if (!(std::abs(cells(i, 0) - gaps.median) > gaps.reach)) continue;
      rows.push_back(i);
      wild.push_back(cells(i, 0));
    }
    if (rows.empty() || stand_out(rows, wild, table, j, tables, labels)) continue;
    table.bounds[j] = {j, gaps.median - gaps.reach, gaps.median + gaps.reach};
    described.push_back(concat(wild[0], " in ", &table == tables.data() ? "" : "the targets' ",
                               column_text(table.names, j)));
  }
}

void apply_bounds(Table& table) {
  std::vector<Data::Bounds> bounds;
  for (const auto& [j, kept] : std::exchange(table.bounds, {})) bounds.push_back(kept);
  table.data = table.data.within(bounds);
}

std::string first_few(std::span<const std::string> items) {
  constexpr std::size_t shown = 4;
  std::string text;
  for (const auto& item : items.first(std::min(shown, items.size()))) {
    text += concat(text.empty() ? "" : ", ", item);
  }
  return items.size() > shown ? concat(text, " and ", items.size() - shown, " more") : text;
}

}  // namespace

Examples without_bad_cells(const Examples& examples, const Context& context,
                           std::vector<std::string>& warnings) {
  std::vector<Table> tables;
  std::vector<std::string> codes;
  const auto add_table = [&](const Data& cells, std::span<const std::string> names) {
    // A code may hide behind another, as -999 does behind -9999.
    Table table(cells, names, context);
    for (int round = 0; round < 3; ++round) {
      const std::vector<double> found = hide_codes(table, context);
      if (found.empty()) break;
      for (const double code : found) {
        if (std::ranges::count(codes, concat(code)) == 0) codes.push_back(concat(code));
      }
      apply_bounds(table);
      table = Table(table.data, names, context);
    }
    tables.push_back(std::move(table));
  };
  add_table(examples.rows, examples.column_names);
  if (!examples.targets.empty()) add_table(examples.targets, examples.output_names);
  std::vector<std::string> wild;
  for (Table& table : tables) hide_wild_cells(table, tables, examples.labels, context, wild);
  for (Table& table : tables) apply_bounds(table);

  if (!codes.empty()) {
    warnings.push_back(concat("cells of ", first_few(codes),
                              " lie far from all the others, as codes for a missing value do, and "
                              "were treated as missing"));
  }
  if (!wild.empty()) {
    warnings.push_back(
        concat("wild cells, far from the rest of their columns and unrelated to "
               "anything else, were treated as missing: ",
               first_few(wild)));
  }
  Examples cleaned = examples;
  cleaned.rows = tables[0].data;
  if (tables.size() > 1) cleaned.targets = read_all(tables[1].data);
  return cleaned;
}

}  // namespace fewsense
