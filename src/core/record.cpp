#include "core/record.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/base64.hpp"
#include "core/json_text.hpp"
#include "core/require.hpp"

namespace fewsense {
namespace {

using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little, "arrays are stored little-endian");

constexpr std::size_t longest_quoted = 60;
/// A longer list of real numbers is stored as a matrix is.
constexpr std::size_t longest_listed = 100;

template <class T>
constexpr std::string_view type_name = "uint8";
template <>
constexpr std::string_view type_name<float> = "float32";
template <>
constexpr std::string_view type_name<double> = "float64";

/// FNV-1a on whole words. The rotation brings their high bits into the rest.
struct Hash {
  std::uint64_t state = 0xcbf29ce484222325;

  void add(std::uint64_t word) { state = std::rotl((state ^ word) * 0x100000001b3, 29); }
  void add(std::string_view text) {
    add(text.size());
    std::array<char, 8> word{};
    for (; text.size() >= word.size(); text.remove_prefix(word.size())) {
      std::copy_n(text.begin(), word.size(), word.begin());
      add(std::bit_cast<std::uint64_t>(word));
    }
    word = {};
    std::ranges::copy(text, word.begin());
    add(std::bit_cast<std::uint64_t>(word));
  }
  void add_value(const Json& node) {
    if (node.is_number()) {
      add(std::bit_cast<std::uint64_t>(node.get<double>() + 0.0));
    } else if (node.is_string()) {
      add(std::string_view(node.get_ref<const std::string&>()));
    } else if (node.is_structured()) {
      add(node.size());
      for (auto member = node.begin(); member != node.end(); ++member) {
        if (node.is_object()) add(member.key());
        add_value(*member);
      }
    } else {
      add(node.dump());
    }
  }
};

std::string joined(std::span<const std::string_view> names) {
  std::string text;
  for (const auto name : names) text += concat(text.empty() ? "'" : ", '", name, "'");
  return text;
}

}  // namespace

Record::Record() : node_(std::make_shared<Json>(Json::object())) {}

Record::Record(std::shared_ptr<Json> node, std::string place)
    : node_(std::move(node)), place_(std::move(place)) {}

Record Record::parse(std::string_view text) {
  return {std::make_shared<Json>(parse_json(text)), ""};
}

std::string Record::dump(int indent) const { return dump_json(*node_, indent); }

std::uint64_t Record::checksum() const {
  Hash hash;
  hash.add_value(*node_);
  return hash.state;
}

void Record::expect(bool holds, std::string_view expected) const {
  if (holds) return;
  const bool brief =
      node_->is_primitive() &&
      (!node_->is_string() || node_->get_ref<const std::string&>().size() < longest_quoted);
  refuse(place_.empty() ? "the value" : place_, " is ",
         brief ? dump() : concat("a JSON ", node_->type_name()), ", but must be ", expected);
}

bool Record::contains(std::string_view key) const {
  expect(node_->is_object(), "an object of named values");
  return node_->contains(key);
}

bool Record::has(std::string_view key) const { return contains(key) && !at(key).is_null(); }

bool Record::is_null() const { return node_->is_null(); }

Record Record::at(std::string_view key) const {
  // Each value below copies this, so a long key would make reading quadratic.
  std::string place =
      concat(place_, place_.empty() ? "" : ".", key.size() < longest_quoted ? key : "(long name)");
  require(contains(key), place, " is missing");
  return {{node_, &node_->at(key)}, std::move(place)};
}

std::vector<std::string> Record::keys() const {
  expect(node_->is_object(), "an object of named values");
  std::vector<std::string> names;
  for (const auto& member : node_->items()) names.push_back(member.key());
  return names;
}

Index Record::length() const {
  expect(node_->is_array(), "a list");
  return Index(node_->size());
}

Record Record::item(Index position) const {
  return {{node_, &(*node_)[position]}, concat(place_, "[", position, "]")};
}

std::int64_t Record::integer(std::int64_t least, std::int64_t most) const {
  expect(node_->is_number_integer(), "a whole number");
  const auto value = node_->get<std::int64_t>();
  if (value < least || value > most || (node_->is_number_unsigned() && value < 0)) {
    expect(false, concat("between ", least, " and ", most));
  }
  return value;
}

Index Record::choice(std::span<const std::string_view> names) const {
  const auto found = std::ranges::find(names, node_->is_string() ? node_->get<std::string>() : "");
  expect(found != names.end(), concat("one of ", joined(names)));
  return found - names.begin();
}

void Record::refuse_other_keys(std::span<const std::string_view> known) const {
  for (const std::string& key : keys()) {
    require(std::ranges::find(known, key) != known.end(), "there is no option '", key,
            "'; the options are ", joined(known));
  }
}

Json Record::release() { return node_.use_count() == 1 ? std::move(*node_) : Json(*node_); }

void Record::set(std::string_view key, Record value) {
  expect(node_->is_object(), "an object of named values");
  (*node_)[std::string(key)] = value.release();
}

void Record::erase(std::string_view key) {
  if (contains(key)) node_->erase(std::string(key));
}

bool Record::is_empty() const {
  return node_->contains("base64") ? node_->at("base64") == Json("") : node_->empty();
}

bool Record::is_number() const { return node_->is_number(); }

Record Record::null() { return {std::make_shared<Json>(), ""}; }

Record Record::empty_list() { return {std::make_shared<Json>(Json::array()), ""}; }

void Record::append(Record element) { node_->push_back(element.release()); }

template <class T>
Record Record::packed(std::span<const T> cells, const std::vector<Index>& shape) {
  Record array;
  array.set("type", type_name<T>);
  array.set("shape", shape);
  (*array.node_)["base64"] = to_base64(std::as_bytes(cells));
  return array;
}

template <class T>
BasicMatrix<T> Record::unpacked(Index n_dimensions) const {
  at("type").choice(std::array{type_name<T>});
  auto shape = get<std::vector<std::int32_t>>("shape");
  const Record encoded = at("base64");
  encoded.expect(encoded.node_->is_string(), "text");
  const auto& text = encoded.node_->get_ref<const std::string&>();
  if (n_dimensions == 1) shape.insert(shape.begin(), 1);
  // An empty matrix could otherwise claim billions of rows, which callers would allocate for.
  const Index most = std::ssize(text) + 20'000'000;
  require(shape.size() == 2 && std::min(shape[0], shape[1]) >= 0 &&
              std::max(shape[0], shape[1]) <= most &&
              Index(shape[0]) * shape[1] <= std::ssize(text),
          place_, " does not hold as many values as its shape says");
  BasicMatrix<T> cells(shape[0], shape[1]);
  require(from_base64(text, std::as_writable_bytes(std::span(cells.begin(), cells.end()))), place_,
          " is not base64 of as many values as its shape says");
  return cells;
}

template <class T>
Record Record::leaf(const T& value) {
  if constexpr (is_a<T, BasicMatrix>) {
    return packed(std::span(value.begin(), value.end()), {value.rows(), value.cols()});
  } else if constexpr (std::is_same_v<T, std::vector<double>>) {
    if (value.size() > longest_listed) return packed(std::span(value), {std::ssize(value)});
    return list(value);
  } else {
    if constexpr (std::is_same_v<T, double>) {
      if (!std::isfinite(value)) return leaf(number_text(value));
    }
    return {std::make_shared<Json>(value), ""};
  }
}

template <class T>
void Record::read_leaf(T& value) const {
  if constexpr (std::is_same_v<T, bool>) {
    expect(node_->is_boolean(), "true or false");
    value = node_->get<bool>();
  } else if constexpr (std::is_same_v<T, std::string>) {
    expect(node_->is_string(), "text");
    value = node_->get<std::string>();
  } else if constexpr (std::is_same_v<T, double>) {
    const bool special =
        node_->is_string() && (*node_ == "NaN" || *node_ == "inf" || *node_ == "-inf");
    expect(special || node_->is_number(), "a number");
    value = special ? std::stod(node_->get<std::string>()) : node_->get<double>();
  } else if constexpr (std::is_same_v<T, std::vector<double>>) {
    if (!node_->is_object()) return read_list(value, false);
    const Matrix row = unpacked<double>(1);
    value.assign(row.begin(), row.end());
  } else {
    using Element = std::remove_cvref_t<decltype(*value.data())>;
    if (!node_->is_array()) {
      value = unpacked<Element>(2);
      return;
    }
    const auto rows = as<std::vector<std::vector<Element>>>();
    for (const auto& row : rows) expect(row.size() == rows[0].size(), "rows of one length");
    value = T(std::ssize(rows), rows.empty() ? 0 : std::ssize(rows[0]));
    for (Index i = 0; i < value.rows(); ++i) std::ranges::copy(rows[i], value.row(i).begin());
  }
}

template Record Record::leaf(const bool&);
template Record Record::leaf(const std::int64_t&);
template Record Record::leaf(const double&);
template Record Record::leaf(const std::string&);
template Record Record::leaf(const std::vector<double>&);
template Record Record::leaf(const Matrix&);
template Record Record::leaf(const FloatMatrix&);
template Record Record::leaf(const ByteMatrix&);
template void Record::read_leaf(bool&) const;
template void Record::read_leaf(double&) const;
template void Record::read_leaf(std::string&) const;
template void Record::read_leaf(std::vector<double>&) const;
template void Record::read_leaf(Matrix&) const;
template void Record::read_leaf(FloatMatrix&) const;
template void Record::read_leaf(ByteMatrix&) const;

}  // namespace fewsense
