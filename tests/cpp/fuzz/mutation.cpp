#include "fuzz/mutation.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/record.hpp"

namespace fewsense {
namespace {

using Json = nlohmann::json;

struct Place {
  Json* value;
  std::string name;
};

template <class Values>
auto& pick(Values& values, Random& random) {
  return values[random.below(std::ssize(values))];
}

template <class T>
Json as_json(const T& value) {
  return Json::parse(Record::of(value).dump());
}

bool is_matrix(const Json& value) { return value.contains("base64"); }

/// One item stands for each list, so that long lists do not draw all the changes.
void list_places(Json& value, const std::string& name, Random& random, std::vector<Place>& places) {
  if (value.is_array() && !value.empty()) {
    places.push_back({&pick(value, random), name + "[]"});
    list_places(*places.back().value, name + "[]", random, places);
  }
  if (!value.is_object() || (is_matrix(value) && random.below(8) > 0)) return;
  for (const auto& member : value.items()) {
    places.push_back({&member.value(), name + "." + member.key()});
    // The library only carries these along.
    if (name.empty() && (member.key() == "options" || member.key() == "notes")) continue;
    list_places(member.value(), name + "." + member.key(), random, places);
  }
}

/// Repeats the items to fill the new size.
void resize_list(Json& list, Index size) {
  Json resized = Json::array();
  for (Index i = 0; i < size; ++i)
    resized.push_back(list.empty() ? Json(0) : list[i % list.size()]);
  list = resized;
}

/// Calls `change` on the matrix that `value` holds, and stores the result.
template <class Change>
void change_matrix(Json& value, Change change) {
  const Record record = Record::parse(value.dump());
  const auto apply = [&](const auto& matrix) { value = as_json(change(matrix)); };
  if (value["type"] == "float64") return apply(record.as<Matrix>());
  if (value["type"] == "float32") return apply(record.as<FloatMatrix>());
  apply(record.as<ByteMatrix>());
}

template <class T>
BasicMatrix<T> resized(const BasicMatrix<T>& matrix, Index rows, Index cols) {
  BasicMatrix<T> result(rows, cols);
  for (Index i = 0; i < result.size() && !matrix.empty(); ++i) {
    result.data()[i] = matrix.data()[i % matrix.size()];
  }
  return result;
}

/// Changes a size wherever it occurs, which passes the checks that compare one size with another.
void replace_size(Json& value, Index from, Index to) {
  const auto swapped = [&](Index size) { return size == from ? to : size; };
  if (is_matrix(value)) {
    return change_matrix(value, [&](const auto& matrix) {
      return resized(matrix, swapped(matrix.rows()), swapped(matrix.cols()));
    });
  }
  if (value.is_number_integer() && value == from) value = to;
  if (!value.is_structured()) return;
  for (Json& item : value) replace_size(item, from, to);
  if (value.is_array()) resize_list(value, swapped(std::ssize(value)));
}

template <class T>
BasicMatrix<T> damaged(BasicMatrix<T> matrix, Random& random) {
  if (matrix.empty() || random.below(3) == 0) {
    const auto near = [&](Index size) {
      const std::array<Index, 6> sizes{0, 1, size, size, size + 1, std::max<Index>(0, size - 1)};
      return pick(sizes, random);
    };
    const Index rows = near(matrix.rows());
    return resized(matrix, rows, near(matrix.cols()));
  }
  const T cell = std::is_integral_v<T> ? T(random.below(3)) : T(awkward_number(random));
  if (random.below(2) == 0) std::ranges::fill(matrix, cell);
  matrix.data()[random.below(matrix.size())] = cell;
  return matrix;
}

Json awkward_integer(const Json& old, Random& random) {
  const std::array<std::int64_t, 10> values{-1,        0,         1,         2,         10'000,
                                            1'000'000, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
  if (random.below(3) > 0) return pick(values, random);
  return old.get<std::int64_t>() % 1000 + random.below(5) - 2;
}

Json awkward_word(Random& random) {
  const std::array words{"label",
                         "targets",
                         "field",
                         "topics",
                         "amounts",
                         "all_columns",
                         "sensors",
                         "masks",
                         "projections",
                         "float32",
                         "sensor_regressor",
                         "sensor_classifier",
                         "projection_classifier",
                         "projection_reconstructor",
                         "spectrum_unmixer",
                         ""};
  return pick(words, random);
}

void change_value(Json& value, Random& random) {
  if (is_matrix(value)) {
    change_matrix(value, [&](const auto& matrix) { return damaged(matrix, random); });
  } else if (value.is_array() && random.below(3) == 0) {
    const Json number = as_json(awkward_number(random));
    for (Json& item : value) item = number;
  } else if (value.is_array()) {
    resize_list(value, random.below(2 * std::ssize(value) + 2));
  } else if (value.is_object() && !value.empty()) {
    value.erase(std::next(value.begin(), random.below(std::ssize(value))));
  } else if (value.is_number_integer()) {
    value = awkward_integer(value, random);
  } else if (value.is_string()) {
    value = awkward_word(random);
  } else {
    value = value.is_boolean() ? Json(value == false) : as_json(awkward_number(random));
  }
}

void mutate_once(Json& file, Random& random, std::string& story) {
  const Index choice = random.below(16);
  if (choice < 2) {
    const std::array<Index, 6> sizes{0, 1, 2, 3, 17, 65};
    const Index from = 2 + random.below(7);
    const Index to = pick(sizes, random);
    story += " size " + std::to_string(from) + " to " + std::to_string(to);
    for (Json& member : file) replace_size(member, from, to);
    return;
  }
  std::vector<Place> places;
  list_places(file, "", random, places);
  const Place& place = pick(places, random);
  story += " " + place.name;
  if (choice == 2) {
    *place.value = Json(*pick(places, random).value);
  } else if (choice == 3) {
    *place.value = nullptr;
  } else {
    change_value(*place.value, random);
  }
}

}  // namespace

double awkward_number(Random& random) {
  const std::array<double, 16> numbers{0,     1,    -1,       0.5,      2,      1e-9,
                                       1e9,   1e30, -1e30,    1e-300,   5e-324, 1e99,
                                       1e308, NAN,  INFINITY, -INFINITY};
  return pick(numbers, random);
}

std::string mistyped(std::string text, Random& random) {
  const std::array pieces{"",   " ", "-", ".", "=",    "/",   "\"",
                          "\\", "[", "}", "s", "e308", "nan", "é"};
  do {
    const Index place = random.below(std::ssize(text) + 1);
    text.replace(place, random.below(3), pick(pieces, random));
  } while (random.below(2) == 0);
  return text;
}

std::string mutated(const std::string& text, Random& random, std::string& story) {
  Json file = Json::parse(text);
  do {
    mutate_once(file, random, story);
  } while (random.below(3) == 0);
  return file.dump();
}

}  // namespace fewsense
