#include "core/json_text.hpp"

#include <nlohmann/json.hpp>

#include "core/require.hpp"
#include "fewsense/matrix.hpp"

namespace fewsense {
namespace {

using Json = nlohmann::json;

constexpr int max_nesting = 32;
constexpr Index max_json_values = 10'000'000;
constexpr Index max_json_strings = 4'000'000;
constexpr Index max_json_containers = 1'000'000;

/// Where the string that opens at `position` ends, or the text's size.
std::size_t closing_quote(std::string_view text, std::size_t position) {
  while ((position = text.find('"', position + 1)) != std::string_view::npos) {
    const std::size_t n_backslashes = position - 1 - text.find_last_not_of('\\', position - 1);
    if (n_backslashes % 2 == 0) return position;
  }
  return text.size();
}

/// Refuses text past the limits, and returns the most bytes that
/// holding and then destroying the values could take.
std::size_t survey_json(std::string_view text) {
  int depth = 0;
  Index n_values = 0;
  Index n_strings = 0;
  Index n_containers = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      i = closing_quote(text, i);
      require(++n_strings <= max_json_strings, "the JSON has more than ", max_json_strings,
              " strings");
    } else if (c == '[' || c == '{') {
      require(++depth <= max_nesting, "the JSON nests deeper than the limit of ", max_nesting);
      require(++n_containers <= max_json_containers, "the JSON has more than ", max_json_containers,
              " lists and objects");
    } else if (c == ']' || c == '}') {
      --depth;
    } else if (c == ',') {
      require(++n_values < max_json_values, "the JSON has more than ", max_json_values, " values");
    }
  }
  return 96 * (n_values + n_strings + n_containers) + 2 * text.size();
}

}  // namespace

Json parse_json(std::string_view text) {
  const std::size_t most_bytes = survey_json(text);
  // A JSON value's destructor allocates, so running out of memory half way would abort the program.
  // Asking for it all first, without touching it, makes that an ordinary std::bad_alloc.
  ::operator delete(::operator new(most_bytes));
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    require(error.byte <= text.size(), "the JSON ends early: the file is truncated");
    refuse("the text is not valid JSON at byte ", error.byte);
  } catch (const Json::out_of_range&) {
    refuse("the JSON holds a number that is too large");
  }
}

std::string dump_json(const Json& value, int indent) {
  try {
    std::string text = value.dump(indent);
    survey_json(text);
    return text;
  } catch (const Json::type_error&) {
    refuse("a name is not valid UTF-8");
  }
}

}  // namespace fewsense
