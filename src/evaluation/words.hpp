#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fewsense/context.hpp"
#include "fewsense/data.hpp"
#include "kernels/random.hpp"

namespace fewsense {

/// A sparse table of counts that owns its cells.
struct WordCounts {
  std::vector<double> values;
  std::vector<std::int32_t> columns;
  std::vector<std::int64_t> row_starts = {0};
  Index n_columns = 0;

  Data view() const;
};

struct SplitWords {
  WordCounts measured;
  WordCounts held_out;
};

/// Measures each word of each document with chance 3/4, and holds out the rest.
SplitWords split_words(const Data& counts, Stream stream);

/// documents x 2: the summed log-probability of a document's held-out words, and their number.
Matrix word_log_likelihoods(const Matrix& amounts, const Matrix& components, const Data& held_out,
                            const Context& context);

}  // namespace fewsense
