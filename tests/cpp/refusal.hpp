#pragma once

#include <string>

#include "fewsense/error.hpp"

namespace fewsense {

/// The message with which `work` is refused.
template <class Work>
std::string refusal_of(Work work) {
  try {
    work();
  } catch (const InvalidInput& error) {
    return error.what();
  }
  return "(it was not refused)";
}

}  // namespace fewsense
