#pragma once

#include <algorithm>

#include "fewsense/data.hpp"

namespace fewsense {

/// Reads dense tiles of a table: the caller's own cells if they are doubles, else a copy that lasts
/// until the next is read.
class TileReader {
 public:
  explicit TileReader(const Data& data) : data_(data), whole_(data.in_place<double>()) {}

  /// How many rows of this width stay in cache together.
  static Index rows_for(Index width) {
    return std::max<Index>(1, 32'768 / std::max<Index>(1, width));
  }

  MatrixView<const double> read(Index first_row, Index first_col, Index n_rows, Index n_cols) {
    if (whole_.data != nullptr) return whole_.block(first_row, first_col, n_rows, n_cols);
    buffer_.resize(n_rows * n_cols);
    const MatrixView<double> tile{buffer_.data(), n_rows, n_cols};
    data_.read_block(first_row, first_col, tile);
    return tile;
  }

 private:
  const Data& data_;
  MatrixView<const double> whole_;
  std::vector<double> buffer_;
};

}  // namespace fewsense
