#include "core/require.hpp"

#include <array>
#include <charconv>
#include <cmath>

namespace fewsense {

std::string number_text(double value) {
  if (std::isnan(value)) return "NaN";
  if (value == std::floor(value) && std::abs(value) < 1e15) return std::to_string(long(value));
  std::array<char, 32> text{};
  char* const last = text.data() + text.size();
  return {text.data(), std::to_chars(text.data(), last, value, std::chars_format::general, 6).ptr};
}

void require_between(std::string_view name, double value, double least, double most) {
  require(value >= least && value <= most, name, " is ", value, ", but must be between ", least,
          " and ", most);
}

}  // namespace fewsense
