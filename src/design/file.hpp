#pragma once

#include <string_view>

#include "design/task.hpp"

namespace fewsense {

/// Reads the JSON that `Design::to_json` writes. `find_task` supplies the decoder's reader.
Design read_design(std::string_view text, const Task& (*find_task)(std::string_view name));

}  // namespace fewsense
