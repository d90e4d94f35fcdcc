#pragma once

#include <string>
#include <string_view>

#include "design/task.hpp"

namespace fewsense {

constexpr std::size_t max_design_bytes = 2'000'000'000;

/// What a design file's member "checksum" must be, given its other members.
std::string checksum_of(const Record& file);

/// Reads the JSON that `Design::to_json` writes. `find_task` supplies the decoder's reader.
Design read_design(std::string_view text, const Task& (*find_task)(std::string_view name));

}  // namespace fewsense
