#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace fewsense {

/// Refuses a file of more than `max_bytes` before reading it.
std::string read_file(const std::filesystem::path& path, std::uintmax_t max_bytes);

/// Writes beside the file, then renames, so that a failure or a kill leaves the earlier file whole.
void write_file_atomically(const std::filesystem::path& path, std::string_view contents);

}  // namespace fewsense
