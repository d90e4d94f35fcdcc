#pragma once

#include <span>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// Cuts the next `size` numbers off a workspace.
inline std::span<double> take(std::span<double>& workspace, Index size) {
  const auto taken = workspace.first(size);
  workspace = workspace.subspan(size);
  return taken;
}

inline MatrixView<double> take(std::span<double>& workspace, Index rows, Index cols) {
  return {take(workspace, rows * cols).data(), rows, cols};
}

}  // namespace fewsense
