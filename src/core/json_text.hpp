#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace fewsense {

/// Refuses text that is not JSON, or that nests too deeply or has too many values, before it
/// allocates for them.
nlohmann::json parse_json(std::string_view text);

/// Refuses a value that `parse_json` would. An indent of -1 gives one line.
std::string dump_json(const nlohmann::json& value, int indent);

}  // namespace fewsense
