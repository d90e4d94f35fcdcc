#include "core/table_text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

namespace fewsense {
namespace {

constexpr double no_number = std::numeric_limits<double>::quiet_NaN();

/// Moves `at` past a number such as -12.345, and returns it if it has 1 to 15 digits. Those and the
/// power of ten are exact, so the quotient is as correctly rounded as by the slower `from_chars`.
double scan_short_decimal(std::string_view text, std::size_t& at, char decimal) {
  static constexpr std::array<double, 16> powers{1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  std::uint64_t digits = 0;
  const auto scan_digits = [&] {
    const std::size_t first = at;
    for (; at < text.size() && text[at] >= '0' && text[at] <= '9'; ++at) {
      digits = 10 * digits + (text[at] - '0');
    }
    return at - first;
  };
  const int n_signs = int(text.substr(at).starts_with('-'));
  at += n_signs;
  const std::size_t n_whole = scan_digits();
  std::size_t n_decimals = 0;
  if (at < text.size() && text[at] == decimal) {
    ++at;
    n_decimals = scan_digits();
  }
  if (n_whole + n_decimals == 0 || n_whole + n_decimals >= powers.size()) return no_number;
  return double(std::int64_t(digits)) / powers[n_decimals] * (1 - 2 * n_signs);
}

struct TableCell {
  bool empty() const { return text.empty(); }

  /// With its quotes, and without padding.
  std::string_view text;
  /// Its value, if it is a short decimal.
  double number = no_number;
};

/// Walks over the lines that are not empty.
class LineCutter {
 public:
  LineCutter(std::string_view text, char separator, char decimal, Index first_line)
      : text_(text), separator_(separator), decimal_(decimal), next_line(first_line) {}

  /// Returns false at the end, or before a line whose quote is still open there.
  bool next() {
    while (!text_.empty() && cut_line()) {
      if (!std::ranges::all_of(cells, &TableCell::empty)) return true;
    }
    return false;
  }

  std::string_view rest() const { return text_; }

  /// A cell as it was meant: unquoted, and with spaces for its tabs and line ends.
  static std::string spelled(std::string_view cell) {
    std::string text;
    bool quoted = cell.starts_with('"');
    for (std::size_t i = quoted ? 1 : 0; i < cell.size(); ++i) {
      if (quoted && cell[i] == '"') {
        quoted = cell.substr(i + 1).starts_with('"');
        if (!quoted) continue;
        ++i;
      }
      text += cell[i] == '\t' || cell[i] == '\n' ? ' ' : cell[i];
    }
    return text;
  }

  std::string joined() const {
    std::string record;
    for (const TableCell& cell : cells) record += spelled(cell.text) + '\t';
    record.pop_back();
    return record;
  }

 private:
  bool cut_line() {
    cells.clear();
    Index n_lines = 1;
    // Copies, which the compiler can keep in registers while cells are stored.
    const std::string_view text = text_;
    const char separator = separator_;
    const char decimal = decimal_ == separator ? '0' : decimal_;  // then it is only within quotes
    const char other_separator = separator == ' ' ? '\t' : separator;
    const auto is_padding = [separator](char letter) {
      return letter <= ' ' && (letter == ' ' || letter == '\r' || letter == '\x1a' ||
                               (letter == '\t' && separator != '\t'));
    };
    const auto ends_cell = [=](char letter) {
      return letter == separator || letter == other_separator || letter == '\n';
    };
    std::size_t at = 0;
    for (bool goes_on = true; goes_on; ++at) {
      while (at < text.size() && is_padding(text[at])) ++at;
      const std::size_t begin = at;
      while (at < text.size() && text[at] == '"') {  // again, if the closing quote is doubled
        const std::size_t close = text.find('"', at + 1);
        if (close == std::string_view::npos) return false;
        n_lines += std::ranges::count(text.substr(at, close - at), '\n');
        at = close + 1;
      }
      const double number = at == begin ? scan_short_decimal(text, at, decimal) : no_number;
      const std::size_t number_end = at;
      while (at < text.size() && !ends_cell(text[at])) ++at;
      std::size_t end = at;
      while (end > begin && is_padding(text[end - 1])) --end;
      if (end == begin + 2 && text[begin] == '"') end = begin;
      if (at > begin || separator != ' ') {
        cells.emplace_back() = {{text.data() + begin, end - begin},
                                end == number_end ? number : no_number};
      }
      goes_on = at < text.size() && text[at] != '\n';
    }
    text_.remove_prefix(std::min(at, text.size()));
    line = std::exchange(next_line, next_line + n_lines);
    return true;
  }

  std::string_view text_;
  char separator_;
  char decimal_;

 public:
  std::vector<TableCell> cells;
  Index line = 0;
  Index next_line;
};

bool is_table_row(std::span<const TableCell> cells, const TableForm& form) {
  const auto are_empty_from = [&](Index first) {
    return std::ranges::all_of(cells.subspan(first), &TableCell::empty);
  };
  const auto is_named = [](const TableCell& cell, const std::string& name) {
    return cell.text.starts_with('"') ? LineCutter::spelled(cell.text) == name : cell.text == name;
  };
  const std::string_view first = cells[0].text;
  const bool is_comment =
      first.starts_with("# ") || (first.starts_with('#') && form.width > 1 && are_empty_from(1));
  return !is_comment && !std::ranges::equal(cells, form.header, is_named) &&
         (std::ssize(cells) < form.width ? form.padded : are_empty_from(form.width));
}

/// Any plain number, perhaps quoted or with a plus sign, or else NaN.
double parse_decimal(std::string_view cell, char decimal, std::string& scratch) {
  if (cell.size() > 2 && cell.front() == '"' && cell.back() == '"') {
    cell = cell.substr(1, cell.size() - 2);
  }
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  if (decimal != '.') {
    if (cell.find('.') != std::string_view::npos) return no_number;
    scratch = cell;
    std::ranges::replace(scratch, decimal, '.');
    cell = scratch;
  }
  double value = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  return error == std::errc() && end == cell.data() + cell.size() ? value : no_number;
}

void add_cell_text(std::string_view cell, Index column, TableRows& rows) {
  auto& [code_of, codes] = rows.texts[column];
  codes.resize(rows.lines.size(), -1);
  codes.push_back(code_of.try_emplace(LineCutter::spelled(cell), code_of.size()).first->second);
}

}  // namespace

std::pair<CutLines, bool> cut_lines(std::string_view text, char separator) {
  CutLines lines;
  LineCutter cutter(text, separator, '.', 1);
  while (cutter.next()) lines.emplace_back(cutter.line, cutter.joined());
  return {std::move(lines), !cutter.rest().empty()};
}

std::string_view gather_rows(std::string_view text, const TableForm& form, TableRows& rows) {
  std::vector<std::uint8_t> as_text(form.width);
  for (const Index column : form.as_text) as_text.at(column) = 1;
  std::string scratch;
  LineCutter cutter(text, form.separator, form.decimal, rows.next_line);
  while (cutter.next()) {
    if (!is_table_row(cutter.cells, form)) {
      rows.others.emplace_back(cutter.line, cutter.joined());
      continue;
    }
    cutter.cells.resize(form.width);
    for (Index j = 0; j < form.width; ++j) {
      auto& [cell, number] = cutter.cells[j];
      if (std::isnan(number)) number = parse_decimal(cell, form.decimal, scratch);
      rows.numbers.push_back(number);
      const bool is_text =
          std::isnan(number) && std::ranges::find(form.missing, cell) == form.missing.end();
      if (is_text || as_text[j] != 0) add_cell_text(cell, j, rows);
    }
    rows.lines.push_back(cutter.line);
  }
  rows.next_line = cutter.next_line;
  return cutter.rest();
}

}  // namespace fewsense
