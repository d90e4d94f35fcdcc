#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace fewsense {

constexpr std::size_t base64_length(std::size_t n_bytes) { return (n_bytes + 2) / 3 * 4; }

/// RFC 4648, with padding.
std::string to_base64(std::span<const std::byte> bytes);

/// Returns false unless `text` encodes exactly as many bytes as `bytes` holds.
[[nodiscard]] bool from_base64(std::string_view text, std::span<std::byte> bytes);

}  // namespace fewsense
