#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/data.hpp"

namespace fewsense {

/// What a table's cells may be. Infinities never may.
struct ValueRule {
  bool may_be_missing = false;
  bool non_negative = false;
  bool whole = false;
};

constexpr ValueRule count_values{.non_negative = true, .whole = true};

/// Refuses a value that breaks the rule. `what` is the table's name for the message.
void check_value(double value, ValueRule rule, std::string_view what, Index row, Index column,
                 std::span<const std::string> column_names = {});

/// Refuses the first cell that breaks the rule.
void check_values(const Data& data, ValueRule rule, std::string_view what, const Context& context,
                  std::span<const std::string> column_names = {});

/// Refuses an empty table, and labels, targets, groups or names of the wrong length.
void check_shapes(const Examples& examples);

/// The number of rows in each class. Refuses missing labels and a single class. A class may have
/// no rows, as happens when all its subjects fall on the other side of a split.
std::vector<Index> class_sizes(const Examples& examples);

/// "'Atr18'" or "column 17", for messages.
std::string column_text(std::span<const std::string> column_names, Index column);

/// Some of the rows with their labels, targets and groups. Every class keeps its number.
Examples select_rows(const Examples& examples, std::span<const Index> rows);

/// Every cell, or the given columns, as a dense matrix.
Matrix read_all(const Data& data);
Matrix read_columns(const Data& data, std::span<const Index> columns, const Context& context);

/// The names of the classes; their numbers where they have none.
std::vector<std::string> class_names(const Examples& examples);

}  // namespace fewsense
