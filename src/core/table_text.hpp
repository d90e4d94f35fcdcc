#pragma once

// The inner loop of reading a table: from lines of text to arrays. Whatever needs judgement, such
// as which line is the header or what "1,234" means, is left to the caller.
//
// A cell that opens with a double quote may hold separators, line ends and doubled quotes. The
// separator ' ' is any run of blanks. Lines without a filled cell are passed over.

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// Lines by number, each with its cells unquoted and joined by tabs.
using CutLines = std::vector<std::pair<Index, std::string>>;

/// The lines before any quote that is not closed, and whether there is one.
std::pair<CutLines, bool> cut_lines(std::string_view text, char separator);

struct TableForm {
  char separator = ',';
  char decimal = '.';
  Index width = 1;
  /// Columns whose numbers and missing values keep their spelling too.
  std::vector<Index> as_text;
  /// The spellings of a missing value.
  std::vector<std::string> missing;
  std::vector<std::string> header;
  /// Whether a line with fewer than `width` cells is a row too.
  bool padded = false;
};

struct TableRows {
  /// A column's different texts with their codes, and each row's code or -1, up to its last text.
  struct Texts {
    std::unordered_map<std::string, int> code_of;
    std::vector<int> codes;
  };

  /// rows x width, NaN where a cell is not a plain number.
  std::vector<double> numbers;
  /// The line on which each row begins.
  std::vector<Index> lines;
  std::unordered_map<Index, Texts> texts;
  /// Comments, repeats of the header, and lines of another width.
  CutLines others;
  Index next_line = 1;
};

/// Adds whole lines to `rows`. Returns those from a quote that is still open, to be given again.
std::string_view gather_rows(std::string_view text, const TableForm& form, TableRows& rows);

}  // namespace fewsense
