#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "core/files.hpp"
#include "design/file.hpp"

#ifndef STORED_DESIGNS
#define STORED_DESIGNS "tests/designs"
#endif

namespace fewsense {

/// A design in tests/designs/, and what it gave when it was made.
struct StoredDesign {
  std::string name;

  std::string text() const { return read("/"); }
  Record answers() const { return Record::parse(read("/answers/")); }

  static std::vector<std::string> names() {
    std::vector<std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator(STORED_DESIGNS)) {
      if (entry.path().extension() == ".json") found.push_back(entry.path().stem());
    }
    std::ranges::sort(found);
    return found;
  }

 private:
  std::string read(const std::string& folder) const {
    return read_file(STORED_DESIGNS + folder + name + ".json", max_design_bytes);
  }
};

/// A file's text with a checksum that fits, so that the checks behind the checksum are reached.
inline std::string sealed(Record file) {
  file.set("checksum", checksum_of(file));
  return file.dump();
}

}  // namespace fewsense
