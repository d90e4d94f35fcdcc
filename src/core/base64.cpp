#include "core/base64.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

namespace fewsense {
namespace {

constexpr std::string_view alphabet =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// The two digits of each twelve bits.
constexpr auto digit_pairs = [] {
  std::array<std::array<char, 2>, 4096> pairs{};
  for (std::size_t bits = 0; bits < pairs.size(); ++bits) {
    pairs[bits] = {alphabet[bits / 64], alphabet[bits % 64]};
  }
  return pairs;
}();

constexpr std::uint32_t not_a_digit = 1U << 24U;

/// For each place in a group, what a digit there adds to its three bytes, lowest first.
constexpr auto digit_bytes = [] {
  std::array<std::array<std::uint32_t, 256>, 4> tables{};
  for (unsigned place = 0; place < 4; ++place) {
    tables[place].fill(not_a_digit);
    for (std::uint32_t digit = 0; digit < 64; ++digit) {
      tables[place][std::uint8_t(alphabet[digit])] = __builtin_bswap32(digit << (26 - 6 * place));
    }
  }
  return tables;
}();

void encode_group(const std::byte* bytes, char* digits) {
  const auto bits =
      std::uint32_t(bytes[0]) << 16U | std::uint32_t(bytes[1]) << 8U | std::uint32_t(bytes[2]);
  std::memcpy(digits, digit_pairs[bits >> 12U].data(), 2);
  std::memcpy(digits + 2, digit_pairs[bits & 4095U].data(), 2);
}

std::uint32_t decode_group(std::string_view digits) {
  const auto at = [&](int place) { return digit_bytes[place][std::uint8_t(digits[place])]; };
  return at(0) | at(1) | at(2) | at(3);
}

}  // namespace

std::string to_base64(std::span<const std::byte> bytes) {
  std::string text(base64_length(bytes.size()), '=');
  char* digits = text.data();
  for (; bytes.size() >= 3; bytes = bytes.subspan(3), digits += 4) {
    encode_group(bytes.data(), digits);
  }
  if (bytes.empty()) return text;
  std::array<std::byte, 3> last{};
  std::ranges::copy(bytes, last.begin());
  encode_group(last.data(), digits);
  std::fill(digits + bytes.size() + 1, digits + 4, '=');
  return text;
}

bool from_base64(std::string_view text, std::span<std::byte> bytes) {
  if (text.size() != base64_length(bytes.size())) return false;
  if (!text.ends_with(std::string_view("==", (3 - bytes.size() % 3) % 3))) return false;
  if (bytes.empty()) return true;
  std::uint32_t seen = 0;
  // Four bytes are quicker to store than three, and the next group overwrites the last of them.
  for (; bytes.size() > 3; bytes = bytes.subspan(3), text.remove_prefix(4)) {
    const std::uint32_t group = decode_group(text);
    std::memcpy(bytes.data(), &group, 4);
    seen |= group;
  }
  std::array digits{'A', 'A', 'A', 'A'};
  text.copy(digits.data(), bytes.size() + 1);
  const std::uint32_t group = decode_group({digits.data(), digits.size()});
  std::memcpy(bytes.data(), &group, bytes.size());
  return (seen | group) < not_a_digit;
}

}  // namespace fewsense
