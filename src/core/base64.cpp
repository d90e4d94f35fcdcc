#include "core/base64.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

namespace fewsense {
namespace {

constexpr std::string_view alphabet =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

constexpr auto digit_values = [] {
  std::array<std::uint8_t, 256> values{};
  values.fill(64);
  for (std::uint8_t digit = 0; digit < 64; ++digit) values[std::uint8_t(alphabet[digit])] = digit;
  return values;
}();

/// Between n bytes, at most three, and their n + 1 digits. Where n is 3 the loops unroll.
inline void encode_group(const std::byte* bytes, std::size_t n, char* digits) {
  std::uint32_t bits = 0;
  for (std::size_t k = 0; k < n; ++k) bits |= std::uint32_t(bytes[k]) << (16 - 8 * k);
  for (std::size_t k = 0; k <= n; ++k) digits[k] = alphabet[(bits >> (18 - 6 * k)) & 63U];
}

inline bool decode_group(std::string_view digits, std::size_t n, std::byte* bytes) {
  std::uint32_t bits = 0;
  std::uint32_t seen = 0;
  for (std::size_t k = 0; k <= n; ++k) {
    const std::uint32_t digit = digit_values[std::uint8_t(digits[k])];
    seen |= digit;
    bits |= digit << (18 - 6 * k);
  }
  for (std::size_t k = 0; k < n; ++k) bytes[k] = std::byte(bits >> (16 - 8 * k));
  return seen < 64;
}

}  // namespace

std::string to_base64(std::span<const std::byte> bytes) {
  std::string text(base64_length(bytes.size()), '=');
  char* digits = text.data();
  for (; bytes.size() >= 3; bytes = bytes.subspan(3), digits += 4) {
    encode_group(bytes.data(), 3, digits);
  }
  if (!bytes.empty()) encode_group(bytes.data(), bytes.size(), digits);
  return text;
}

bool from_base64(std::string_view text, std::span<std::byte> bytes) {
  if (text.size() != base64_length(bytes.size())) return false;
  if (!text.ends_with(std::string_view("==", (3 - bytes.size() % 3) % 3))) return false;
  for (; bytes.size() >= 3; bytes = bytes.subspan(3), text.remove_prefix(4)) {
    if (!decode_group(text, 3, bytes.data())) return false;
  }
  return bytes.empty() || decode_group(text, bytes.size(), bytes.data());
}

}  // namespace fewsense
