#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "fewsense/error.hpp"

namespace fewsense {

/// Six significant digits.
std::string number_text(double value);

/// Joins text and numbers.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<class Part>(const Part& part) {
    if constexpr (std::is_floating_point_v<Part>) {
      text += number_text(part);
    } else if constexpr (std::is_integral_v<Part>) {
      text += std::to_string(part);
    } else {
      text += std::string_view(part);
    }
  };
  (append(parts), ...);
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const Parts&... message) {
  throw InvalidInput(concat(message...));
}

/// The message names the argument, its value and the rule.
template <class... Parts>
void require(bool holds, const Parts&... message) {
  if (!holds) refuse(message...);
}

/// Refuses NaN too.
void require_between(std::string_view name, double value, double least, double most);

}  // namespace fewsense
