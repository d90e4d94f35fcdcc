#pragma once

#include <cstdint>

#include "kernels/portable.hpp"

namespace fewsense {

/// One batch of sparse samples. Entries are stored by sample, and also listed by column.
struct SparsePattern {
  Index n_samples, n_columns, n_entries;
  const std::int32_t* sample_starts;
  const std::int32_t* entry_columns;
  const std::uint16_t* entry_samples;
  const std::int32_t* column_starts;
  const std::int32_t* entries_by_column;
};

/// out = S dense, or Sᵀ dense, where S has the pattern and the values.
struct SparseProduct {
  Index rows, cols;
  SparsePattern pattern;
  bool transposed;
  const float* values;
  const float* dense;
  float* out;

  Index row_work() const { return cols * (1 + pattern.n_entries / rows / 2); }

  template <class V>
  FEWSENSE_SHARED void lanes(Index row, Index col) const {
    V sum(0);
    if (transposed) {
      FEWSENSE_DEEP
      for (Index k = pattern.column_starts[row]; k < pattern.column_starts[row + 1]; ++k) {
        const Index entry = pattern.entries_by_column[k];
        sum += V(values[entry]) * load<V>(dense + pattern.entry_samples[entry] * cols + col);
      }
    } else {
      FEWSENSE_DEEP
      for (Index k = pattern.sample_starts[row]; k < pattern.sample_starts[row + 1]; ++k) {
        sum += V(values[k]) * load<V>(dense + pattern.entry_columns[k] * cols + col);
      }
    }
    store(out + row * cols + col, sum);
  }
};

/// For each entry, `scale` times the counts that thinning removed over the rate that the sample's
/// amounts predict. `n_topics` is padded.
struct HeldOutRatios {
  Index rows;
  Index n_topics;
  SparsePattern pattern;
  float scale;
  const float* counts;
  const float* kept;
  /// samples x topics.
  const float* amounts;
  /// columns x topics.
  const float* loadings;
  float* ratios;

  Index row_work() const { return n_topics / 4; }

  template <class V>
  FEWSENSE_SHARED void row(Index entry) const {
    ratios[entry] = 0;
    if (counts[entry] == kept[entry]) return;
    const float* const amount = amounts + pattern.entry_samples[entry] * n_topics;
    const float* const loading = loadings + pattern.entry_columns[entry] * n_topics;
    V rate(0);
    for (Index t = 0; t < n_topics; t += lane_count<V>) {
      rate += load<V>(amount + t) * load<V>(loading + t);
    }
    ratios[entry] = scale * (counts[entry] - kept[entry]) / (sum_lanes(rate) + 1e-20F);
  }
};

}  // namespace fewsense
