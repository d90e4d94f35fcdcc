#pragma once

#include <span>
#include <string_view>

#include "core/require.hpp"
#include "fewsense/matrix.hpp"

namespace fewsense {

/// Refuses a column that the table does not have. `option` is the one that names them.
inline void check_columns(std::string_view option, std::span<const Index> columns,
                          Index n_columns) {
  for (const Index column : columns) {
    require(0 <= column && column < n_columns, option, " names column ", column,
            ", but the columns run from 0 to ", n_columns - 1);
  }
}

}  // namespace fewsense
