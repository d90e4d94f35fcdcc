// The JSON library handles a string a byte at a time, and nearly all of a large design is base64.
// So it sees only a skeleton, in which each long string that needs no escapes is a short stand-in.

#include "core/json_text.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>
#include <vector>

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

/// Refuses text past the limits, and shows `visit` the inside of each string. Returns the most
/// bytes that holding and then destroying the values could take.
std::size_t survey_json(std::string_view text, auto visit) {
  int depth = 0;
  Index n_values = 0;
  Index n_strings = 0;
  Index n_containers = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      const std::size_t first = i + 1;
      i = closing_quote(text, i);
      require(++n_strings <= max_json_strings, "the JSON has more than ", max_json_strings,
              " strings");
      visit(text.substr(first, i - first));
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

bool is_long_and_plain(std::string_view text) {
  constexpr std::size_t least_length = 256;
  if (text.size() < least_length) return false;
  std::uint8_t special = 0;
  for (const char c : text) {
    special |= std::uint8_t(int(std::int8_t(c) < ' ') | int(c == '"') | int(c == '\\'));
  }
  return special == 0;
}

/// How every stand-in begins. It is random, so that no real string can pass for one.
const std::string& stand_in_prefix() {
  static const std::string prefix = [] {
    std::random_device random;
    return concat("<", random(), "-", random(), "-", random(), ">");
  }();
  return prefix;
}

std::string stand_in_for(std::string_view text, std::vector<std::string_view>& strings) {
  strings.push_back(text);
  return concat(stand_in_prefix(), strings.size() - 1);
}

void restore_strings(Json& node, const std::vector<std::string_view>& strings) {
  if (node.is_structured()) {
    for (Json& member : node) restore_strings(member, strings);
  } else if (auto* text = node.get_ptr<std::string*>();
             text != nullptr && text->starts_with(stand_in_prefix())) {
    *text = strings.at(std::stoul(text->substr(stand_in_prefix().size())));
  }
}

/// The strings are listed in the order in which they will be written.
Json skeleton_of(const Json& node, std::vector<std::string_view>& strings) {
  if (const auto* text = node.get_ptr<const std::string*>();
      text != nullptr && is_long_and_plain(*text)) {
    return stand_in_for(*text, strings);
  }
  if (!node.is_structured()) return node;
  Json skeleton(node.type());
  for (auto member = node.begin(); member != node.end(); ++member) {
    (node.is_object() ? skeleton[member.key()] : skeleton.emplace_back()) =
        skeleton_of(*member, strings);
  }
  return skeleton;
}

/// Makes a copy of a text with some of its parts replaced, from first to last.
class Splicer {
 public:
  explicit Splicer(std::string_view text, std::size_t growth = 0) : rest_(text) {
    if (growth > 0) result_.reserve(text.size() + growth);
  }

  void replace(std::string_view part, std::string_view replacement) {
    result_.append(rest_.begin(), part.begin()).append(replacement);
    rest_ = {part.end(), rest_.end()};
  }
  std::string finish() { return std::move(result_.append(rest_)); }

 private:
  std::string_view rest_;
  std::string result_;
};

bool is_key(std::string_view inside, std::string_view text) {
  const std::size_t next = text.find_first_not_of(" \t\r\n", inside.end() - text.begin() + 1);
  return next != std::string_view::npos && text[next] == ':';
}

}  // namespace

Json parse_json(std::string_view text) {
  std::vector<std::string_view> strings;
  Splicer skeleton(text);
  const std::size_t most_bytes = survey_json(text, [&](std::string_view inside) {
    if (is_long_and_plain(inside) && !is_key(inside, text)) {
      skeleton.replace(inside, stand_in_for(inside, strings));
    }
  });
  const std::string shortened = strings.empty() ? "" : skeleton.finish();
  // A JSON value's destructor allocates, so running out of memory half way would abort the program.
  // Asking for it all first, without touching it, makes that an ordinary std::bad_alloc.
  ::operator delete(::operator new(most_bytes));
  if (!strings.empty()) {
    Json value = Json::parse(shortened, nullptr, false);
    restore_strings(value, strings);
    if (!value.is_discarded()) return value;
  }
  // Only the text itself can say where its fault lies.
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
  std::vector<std::string_view> strings;
  std::string skeleton;
  try {
    skeleton = skeleton_of(value, strings).dump(indent);
  } catch (const Json::type_error&) {
    refuse("a name is not valid UTF-8");
  }
  std::size_t growth = 0;
  for (const std::string_view text : strings) growth += text.size();
  Splicer whole(skeleton, growth);
  auto next = strings.begin();
  survey_json(skeleton, [&](std::string_view inside) {
    if (inside.starts_with(stand_in_prefix())) whole.replace(inside, *next++);
  });
  return whole.finish();
}

}  // namespace fewsense
