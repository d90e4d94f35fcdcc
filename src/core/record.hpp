#pragma once

// Options and decoders go to and from JSON through one list of their fields:
//
//   void visit_fields(Layer& layer, auto&& visit) {
//     visit("weights", layer.weights);
//     visit("bias", layer.bias);
//   }
//
// A field is a bool, a number, a string, a BasicMatrix, a Record, another such struct, an enum with
// `names_of(Enum)`, or a std::optional, std::vector or string-keyed std::map of these. Both
// functions are found by the argument's namespace, so they cannot sit in an unnamed one unless the
// type does. An option's `visit` has a third argument: see design/options.hpp.

#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// A handle on a JSON value. Every read is checked, and a refusal names the value's place.
class Record {
 public:
  /// An empty object.
  Record();
  static Record parse(std::string_view text);
  std::string dump(int indent = -1) const;
  /// A hash of the contents that ignores how numbers and space were written.
  std::uint64_t checksum() const;

  template <class T>
  static Record of(const T& value);
  /// Every field must be present.
  template <class T>
  T as() const {
    T value{};
    read(value, false);
    return value;
  }
  /// Fields that are absent or null keep their defaults; unknown ones are refused.
  template <class T>
  T as_options() const {
    T value{};
    read(value, true);
    return value;
  }

  /// Whether the key is present and not null.
  bool has(std::string_view key) const;
  Record at(std::string_view key) const;
  std::vector<std::string> keys() const;
  template <class T>
  T get(std::string_view key) const {
    return at(key).as<T>();
  }
  template <class T>
  void set(std::string_view key, const T& value) {
    set(key, of(value));
  }
  void set(std::string_view key, Record value);
  /// Removes the key if it is present. Handles on its value must not be used again.
  void erase(std::string_view key);
  /// Whether this is null, or a list or matrix with nothing in it.
  bool is_empty() const;
  bool is_number() const;

 private:
  Record(std::shared_ptr<nlohmann::json> node, std::string place);
  static Record null();
  static Record empty_list();
  template <class T>
  static Record list(const std::vector<T>& values);
  template <class T>
  void read_list(std::vector<T>& values, bool as_options) const;
  template <class T>
  static Record packed(std::span<const T> cells, const std::vector<Index>& shape);
  template <class T>
  BasicMatrix<T> unpacked(Index n_dimensions) const;
  /// T is bool, std::int64_t, double, std::string or an array.
  template <class T>
  static Record leaf(const T& value);
  template <class T>
  void read_leaf(T& value) const;
  template <class T>
  void read(T& value, bool as_options) const;
  template <class T>
  void read_fields(T& value, bool as_options) const;

  void append(Record element);
  nlohmann::json release();
  bool contains(std::string_view key) const;
  bool is_null() const;
  Index length() const;
  Record item(Index position) const;
  std::int64_t integer(std::int64_t least, std::int64_t most) const;
  Index choice(std::span<const std::string_view> names) const;
  void refuse_other_keys(std::span<const std::string_view> known) const;
  void expect(bool holds, std::string_view expected) const;

  std::shared_ptr<nlohmann::json> node_;
  std::string place_;
};

template <class T, template <class...> class Template>
constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
constexpr bool is_a<Template<Arguments...>, Template> = true;

/// Numbers that may be stored together, in base64.
template <class T>
constexpr bool is_array = is_a<T, BasicMatrix> || std::is_same_v<T, std::vector<double>>;

template <class T>
Record Record::list(const std::vector<T>& values) {
  Record items = empty_list();
  for (const auto& element : values) items.append(of(element));
  return items;
}

template <class T>
void Record::read_list(std::vector<T>& values, bool as_options) const {
  values.clear();
  for (Index i = 0, n = length(); i < n; ++i) item(i).read(values.emplace_back(), as_options);
}

template <class T>
Record Record::of(const T& value) {
  if constexpr (std::is_same_v<T, Record>) {
    return value;
  } else if constexpr (std::is_same_v<T, bool> || is_array<T>) {
    return leaf(value);
  } else if constexpr (std::is_integral_v<T>) {
    return leaf(std::int64_t(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    return leaf(double(value));
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    return leaf(std::string(value));
  } else if constexpr (std::is_enum_v<T>) {
    return of(names_of(value).at(std::size_t(value)));
  } else if constexpr (is_a<T, std::optional>) {
    return value ? of(*value) : null();
  } else if constexpr (is_a<T, std::vector>) {
    return list(value);
  } else if constexpr (is_a<T, std::map>) {
    Record object;
    for (const auto& [key, element] : value) object.set(key, element);
    return object;
  } else {
    Record object;
    visit_fields(const_cast<T&>(value),
                 [&](std::string_view key, const auto& field, auto...) { object.set(key, field); });
    return object;
  }
}

template <class T>
void Record::read(T& value, bool as_options) const {
  if constexpr (std::is_same_v<T, Record>) {
    value = *this;
  } else if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, std::string> || is_array<T>) {
    read_leaf(value);
  } else if constexpr (std::is_integral_v<T>) {
    // 64 unsigned bits are stored as the signed number with the same bits.
    using Stored = std::conditional_t<sizeof(T) == 8, std::int64_t, T>;
    value = T(integer(std::numeric_limits<Stored>::min(), std::numeric_limits<Stored>::max()));
  } else if constexpr (std::is_floating_point_v<T>) {
    double number = 0;
    read_leaf(number);
    value = T(number);
  } else if constexpr (std::is_enum_v<T>) {
    value = T(choice(names_of(value)));
  } else if constexpr (is_a<T, std::optional>) {
    value.reset();
    if (!is_null()) read(value.emplace(), as_options);
  } else if constexpr (is_a<T, std::vector>) {
    read_list(value, as_options);
  } else if constexpr (is_a<T, std::map>) {
    for (const std::string& key : keys()) at(key).read(value[key], as_options);
  } else {
    read_fields(value, as_options);
  }
}

template <class T>
void Record::read_fields(T& value, bool as_options) const {
  std::vector<std::string_view> known;
  visit_fields(value, [&]<class Field>(std::string_view key, Field& field, auto...) {
    known.push_back(key);
    const bool given = is_a<Field, std::optional> ? contains(key) : has(key);
    if (given || !as_options) at(key).read(field, as_options);
  });
  if (as_options) refuse_other_keys(known);
}

}  // namespace fewsense
