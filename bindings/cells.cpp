// The inner loop of reading a table: from lines of text to arrays. Whatever needs judgement, such
// as which line is the header or what "1,234" means, is left to fewsense.io.

#include <charconv>
#include <limits>
#include <unordered_map>
#include <utility>

#include "convert.hpp"
#include "core/require.hpp"

namespace fewsense {
namespace {

/// Walks over the lines of delimited text that are not empty. A cell that opens with a double quote
/// may hold separators, line ends and doubled quotes. The separator ' ' is any run of blanks.
class LineCutter {
 public:
  LineCutter(std::string_view text, char separator, Index first_line)
      : text_(text), separator_(separator), next_line(first_line) {}

  /// Returns false at the end, or before a line whose quote is still open there.
  bool next() {
    while (!text_.empty() && cut_line()) {
      if (!std::ranges::all_of(cells, &std::string_view::empty)) return true;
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
    for (const std::string_view cell : cells) record += spelled(cell) + '\t';
    record.pop_back();
    return record;
  }

 private:
  bool is_padding(char letter) const {
    return letter == ' ' || letter == '\x1a' || (letter == '\t' && separator_ != '\t');
  }

  bool cut_line() {
    cells.clear();
    Index n_lines = 1;
    const std::size_t size = text_.size();
    const char other_separator = separator_ == ' ' ? '\t' : separator_;
    const auto ends_cell = [&](char letter) {
      return letter == separator_ || letter == other_separator || letter == '\n';
    };
    std::size_t at = 0;
    for (bool goes_on = true; goes_on; ++at) {
      while (at < size && is_padding(text_[at])) ++at;
      const std::size_t begin = at;
      while (at < size && text_[at] == '"') {  // again at once, if the closing quote is doubled
        const std::size_t close = text_.find('"', at + 1);
        if (close == std::string_view::npos) return false;
        n_lines += std::ranges::count(text_.substr(at, close - at), '\n');
        at = close + 1;
      }
      while (at < size && !ends_cell(text_[at])) ++at;
      std::size_t end = at;
      while (end > begin && is_padding(text_[end - 1])) --end;
      const std::string_view cell(text_.data() + begin, end - begin);
      if (!cell.empty() || separator_ != ' ') cells.push_back(cell == R"("")" ? "" : cell);
      goes_on = at < size && text_[at] != '\n';
    }
    text_.remove_prefix(std::min(at, size));
    line = std::exchange(next_line, next_line + n_lines);
    return true;
  }

  std::string_view text_;
  char separator_;

 public:
  /// The current line's cells, with their quotes and without padding.
  std::vector<std::string_view> cells;
  Index line = 0;
  Index next_line;
};

/// Lines by number, each with its cells joined by tabs.
using Records = std::vector<std::pair<Index, std::string>>;

/// Gathers the lines that have `width` cells into a matrix, a block of text at a time. If
/// `padded`, so are shorter lines. Comments and repeats of `header` are set aside.
class RowGatherer {
 public:
  RowGatherer(char separator, char decimal, Index width, const std::vector<Index>& as_text,
              std::vector<std::string> missing, std::vector<std::string> header, Index first_line,
              bool padded)
      : padded_(padded),
        separator_(separator),
        decimal_(decimal),
        missing_(std::move(missing)),
        header_(std::move(header)),
        next_line_(first_line),
        as_text_(width) {
    for (const Index column : as_text) as_text_.at(column) = 1;
  }

  /// Takes whole lines, and returns those from a quote that is not yet closed, to be given again.
  std::string_view take(std::string_view text) {
    LineCutter cutter(text, separator_, next_line_);
    while (cutter.next()) {
      if (is_row(cutter.cells)) {
        add_row(cutter);
      } else {
        others_.emplace_back(cutter.line, cutter.joined());
      }
    }
    next_line_ = cutter.next_line;
    return cutter.rest();
  }

  Index next_line() const { return next_line_; }
  Index n_rows() const { return std::ssize(lines_); }
  Records others() { return std::exchange(others_, {}); }
  auto numbers() { return to_array(std::move(numbers_)); }
  auto lines() const { return to_array(lines_); }

  /// For each column that has text, its different texts, and each row's place among them or -1.
  auto texts() {
    std::map<Index, std::pair<std::vector<std::string>, decltype(to_array(Texts().codes))>> found;
    for (auto& [column, texts] : texts_) {
      texts.codes.resize(lines_.size(), -1);
      found[column] = {std::vector<std::string>(texts.code_of.size()),
                       to_array(std::move(texts.codes))};
      for (const auto& [text, code] : texts.code_of) found[column].first[code] = text;
    }
    return found;
  }

 private:
  struct Texts {
    std::unordered_map<std::string, int> code_of;
    std::vector<int> codes;
  };

  bool is_row(std::span<const std::string_view> cells) const {
    const auto are_empty_from = [&](std::size_t first) {
      return std::ranges::all_of(cells.subspan(first), &std::string_view::empty);
    };
    const std::size_t width = as_text_.size();
    const bool is_comment =
        cells[0].starts_with("# ") || (cells[0].starts_with('#') && width > 1 && are_empty_from(1));
    const bool repeats_header =
        std::ranges::equal(cells, header_, [](std::string_view cell, const std::string& name) {
          return cell.starts_with('"') ? LineCutter::spelled(cell) == name : cell == name;
        });
    return !is_comment && !repeats_header &&
           (cells.size() < width ? padded_ : are_empty_from(width));
  }

  bool parse(std::string_view cell, double& number) {
    if (cell.size() > 2 && cell.front() == '"' && cell.back() == '"') {
      cell = cell.substr(1, cell.size() - 2);
    }
    if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
    if (decimal_ == ',') {  // a point is then no number's, so the two change places
      respelled_ = cell;
      for (char& letter : respelled_) {
        if (letter == ',' || letter == '.') letter = letter == ',' ? '.' : ',';
      }
      cell = respelled_;
    }
    double value = 0;
    const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
    const bool whole = error == std::errc() && end == cell.data() + cell.size();
    if (whole) number = value;
    return whole;
  }

  void add_row(const LineCutter& cutter) {
    const std::size_t first = numbers_.size();
    numbers_.resize(first + as_text_.size(), std::numeric_limits<double>::quiet_NaN());
    for (std::size_t j = 0; j < as_text_.size(); ++j) {
      const std::string_view cell = j < cutter.cells.size() ? cutter.cells[j] : std::string_view();
      const bool is_plain =
          parse(cell, numbers_[first + j]) || std::ranges::find(missing_, cell) != missing_.end();
      if (is_plain && as_text_[j] == 0) continue;
      Texts& texts = texts_[Index(j)];
      texts.codes.resize(lines_.size(), -1);
      const auto entry = texts.code_of.try_emplace(LineCutter::spelled(cell), texts.code_of.size());
      texts.codes.push_back(entry.first->second);
    }
    lines_.push_back(cutter.line);
  }

  bool padded_;
  char separator_;
  char decimal_;
  std::vector<std::string> missing_;
  std::vector<std::string> header_;
  Index next_line_;
  std::vector<std::uint8_t> as_text_;
  std::string respelled_;
  std::vector<double> numbers_;
  std::vector<Index> lines_;
  std::unordered_map<Index, Texts> texts_;
  Records others_;
};

}  // namespace

void bind_cells(nb::module_& module) {
  module.def(
      "cut_lines",
      [](std::string_view text, char separator) {
        Records records;
        LineCutter cutter(text, separator, 1);
        while (cutter.next()) records.emplace_back(cutter.line, cutter.joined());
        return std::pair(records, cutter.rest().empty() ? 0 : cutter.next_line);
      },
      "text"_a, "separator"_a,
      "The numbered lines with their cells joined by tabs, and the line of an open quote or 0.");
  nb::class_<RowGatherer>(module, "RowGatherer")
      .def(nb::init<char, char, Index, const std::vector<Index>&, std::vector<std::string>,
                    std::vector<std::string>, Index, bool>(),
           "separator"_a, "decimal"_a, "width"_a, "as_text"_a, "missing"_a, "header"_a,
           "first_line"_a, "padded"_a)
      .def("take", &RowGatherer::take, "text"_a)
      .def_prop_ro("next_line", &RowGatherer::next_line)
      .def_prop_ro("n_rows", &RowGatherer::n_rows)
      .def("others", &RowGatherer::others)
      .def("numbers", &RowGatherer::numbers)
      .def("lines", &RowGatherer::lines)
      .def("texts", &RowGatherer::texts);
}

}  // namespace fewsense
