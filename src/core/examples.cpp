#include "core/examples.hpp"

#include <algorithm>
#include <cmath>

#include "core/parallel.hpp"
#include "core/require.hpp"
#include "core/tiles.hpp"
#include "core/value_scan.hpp"
#include "kernels/cpu/dispatch.hpp"

namespace fewsense {
namespace {

constexpr int max_classes = 10'000;

bool obeys(double value, ValueRule rule) {
  if (std::isnan(value)) return rule.may_be_missing;
  return std::isfinite(value) && (!rule.non_negative || value >= 0) &&
         (!rule.whole || value == std::floor(value));
}

bool rows_obey(const Data& data, Index begin, Index end, ValueRule rule) {
  if (!data.is_sparse())
    return all_obey(TileReader(data).read(begin, 0, end - begin, data.cols()), rule);
  Nonzeros cells;
  for (Index row = begin; row < end; ++row) {
    data.read_nonzeros(row, cells);
    if (!all_obey({cells.values.data(), 1, std::ssize(cells.values)}, rule)) return false;
  }
  return true;
}

void check_length(std::string_view what, Index length, Index expected, std::string_view of) {
  require(length == 0 || length == expected, "there are ", length, " ", what, " for ", expected,
          " ", of);
}

template <class T>
std::vector<T> pick(const std::vector<T>& values, std::span<const Index> positions) {
  std::vector<T> picked;
  if (values.empty()) return picked;
  picked.reserve(positions.size());
  for (const Index position : positions) picked.push_back(values[position]);
  return picked;
}

}  // namespace

std::string column_text(std::span<const std::string> column_names, Index column) {
  return column_names.empty() ? concat("column ", column) : concat("'", column_names[column], "'");
}

void check_value(double value, ValueRule rule, std::string_view what, Index row, Index column,
                 std::span<const std::string> column_names) {
  if (obeys(value, rule)) return;
  const std::string place = concat(what, " has ", value, " in row ", row, " (from 0), ",
                                   column_text(column_names, column));
  require(!std::isnan(value), place, ", where no value may be missing");
  require(std::isfinite(value), place, ", but values must be finite");
  require(value >= 0, "Negative values in data: ", place, ", but counts cannot be negative");
  refuse(place, ", but counts are whole numbers; give raw counts, not normalised or log values");
}

void check_values(const Data& data, ValueRule rule, std::string_view what, const Context& context,
                  std::span<const std::string> column_names) {
  if (data.holds_integers() && !rule.non_negative) return;
  const Index block_rows = data.is_sparse() ? 256 : TileReader::rows_for(data.cols());
  std::vector<std::uint8_t> faulty(block_count(data.rows(), block_rows));
  parallel_blocks(context, data.rows(), block_rows, [&](Index begin, Index end) {
    faulty[begin / block_rows] = std::uint8_t(!rows_obey(data, begin, end, rule));
  });
  Nonzeros cells;
  for (Index row = (std::ranges::find(faulty, 1) - faulty.begin()) * block_rows; row < data.rows();
       ++row) {
    data.read_nonzeros(row, cells);
    for (std::size_t k = 0; k < cells.values.size(); ++k) {
      check_value(cells.values[k], rule, what, row, cells.columns[k], column_names);
    }
  }
}

bool all_obey(MatrixView<const double> cells, ValueRule rule) {
  if (cells.stride == cells.cols) cells = {cells.data, 1, cells.rows * cells.cols};
  return dispatch([&](auto isa) {
    for (Index i = 0; i < cells.rows; ++i) {
      if (!all_obey_kernel(isa, cells.row(i).data(), cells.cols, rule)) return false;
    }
    return true;
  });
}

void check_shapes(const Examples& examples) {
  const Index rows = examples.rows.rows();
  const Index cols = examples.rows.cols();
  require(rows > 0 && cols > 0, "the data is empty: it has ", rows, " rows and ", cols, " columns");
  check_length("labels", std::ssize(examples.labels), rows, "rows");
  check_length("rows of targets", examples.targets.rows(), rows, "rows");
  check_length("groups", std::ssize(examples.groups), rows, "rows");
  check_length("times", std::ssize(examples.times.values), rows, "rows");
  check_length("weights", std::ssize(examples.weights), rows, "rows");
  for (const double weight : examples.weights) require_between("a row's weight", weight, 0, 1e100);
  check_length("column names", std::ssize(examples.column_names), cols, "columns");
  if (examples.labels.empty() && !examples.targets.empty()) {
    check_length("target names", std::ssize(examples.output_names), examples.targets.cols(),
                 "targets");
  }
  const Index n_named = std::ssize(examples.output_names);
  require(examples.labels.empty() || n_named <= max_classes, "there are ", n_named,
          " classes, but the limit is ", max_classes,
          "; are the labels identifiers or quantities?");
  const Index n_allowed = n_named == 0 ? max_classes : n_named;
  for (const int label : examples.labels) {
    require(0 <= label && label < n_allowed, "a label is ", label,
            ", but labels must be between 0 and ", n_allowed - 1);
  }
}

std::vector<std::string> class_names(const Examples& examples) {
  std::vector<std::string> names = examples.output_names;
  if (names.empty() && !examples.labels.empty()) {
    const int last = *std::ranges::max_element(examples.labels);
    for (int label = 0; label <= last; ++label) names.push_back(std::to_string(label));
  }
  return names;
}

std::vector<Index> class_sizes(const Examples& examples) {
  check_shapes(examples);
  require(!examples.labels.empty(), "telling classes apart needs a label for each row");
  const std::vector<std::string> names = class_names(examples);
  std::vector<Index> sizes(names.size());
  for (const int label : examples.labels) ++sizes[label];
  require(sizes[examples.labels[0]] < examples.rows.rows(), "the labels hold only one class, '",
          names[examples.labels[0]], "', but at least two are needed");
  return sizes;
}

Examples select_rows(const Examples& examples, std::span<const Index> rows) {
  Examples selected{.rows = examples.rows.select_rows(rows),
                    .labels = pick(examples.labels, rows),
                    .groups = pick(examples.groups, rows),
                    .time_ordered = examples.time_ordered,
                    .column_names = examples.column_names,
                    .output_names = class_names(examples),
                    .infer_groups = examples.infer_groups,
                    .weights = pick(examples.weights, rows),
                    .times = {pick(examples.times.values, rows), examples.times.are_dates}};
  if (!examples.targets.empty())
    selected.targets = read_all(Data(examples.targets).select_rows(rows));
  return selected;
}

Matrix read_all(const Data& data) {
  Matrix cells = Matrix::unset(data.rows(), data.cols());
  data.read_block(0, 0, cells.view());
  return cells;
}

Matrix read_columns(const Data& data, std::span<const Index> columns, const Context& context) {
  Matrix cells = Matrix::unset(data.rows(), std::ssize(columns));
  const Index block_rows = data.is_sparse() ? 512 : TileReader::rows_for(cells.cols());
  parallel_blocks(context, data.rows(), block_rows, [&](Index begin, Index end) {
    data.read_columns(begin, columns, cells.view().row_range(begin, end));
  });
  return cells;
}

}  // namespace fewsense
