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

}  // namespace

std::string to_base64(std::span<const std::byte> bytes) {
  std::string text(base64_length(bytes.size()), '=');
  for (std::size_t in = 0, out = 0; in < bytes.size(); in += 3, out += 4) {
    const std::size_t n = std::min<std::size_t>(3, bytes.size() - in);
    std::uint32_t bits = 0;
    for (std::size_t k = 0; k < n; ++k) bits |= std::uint32_t(bytes[in + k]) << (16 - 8 * k);
    for (std::size_t k = 0; k <= n; ++k) text[out + k] = alphabet[(bits >> (18 - 6 * k)) & 63U];
  }
  return text;
}

bool from_base64(std::string_view text, std::span<std::byte> bytes) {
  if (text.size() != base64_length(bytes.size())) return false;
  if (!text.ends_with(std::string_view("==", (3 - bytes.size() % 3) % 3))) return false;
  for (std::size_t in = 0, out = 0; out < bytes.size(); in += 4, out += 3) {
    const std::size_t n = std::min<std::size_t>(3, bytes.size() - out);
    std::uint32_t bits = 0;
    for (std::size_t k = 0; k <= n; ++k) {
      const std::uint32_t digit = digit_values[std::uint8_t(text[in + k])];
      if (digit == 64) return false;
      bits |= digit << (18 - 6 * k);
    }
    for (std::size_t k = 0; k < n; ++k) bytes[out + k] = std::byte(bits >> (16 - 8 * k));
  }
  return true;
}

}  // namespace fewsense
