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
    store(out + row * cols + col, transposed ? sum_of<V, true>(pattern.column_starts + row, col)
                                             : sum_of<V, false>(pattern.sample_starts + row, col));
  }

  template <class V, bool by_column>
  FEWSENSE_SHARED V term(Index k, Index col) const {
    const Index entry = by_column ? pattern.entries_by_column[k] : k;
    const Index other = by_column ? pattern.entry_samples[entry] : pattern.entry_columns[entry];
    return V(values[entry]) * load<V>(dense + other * cols + col);
  }

  template <class V, bool by_column>
  FEWSENSE_SHARED V sum_of(const std::int32_t* bounds, Index col) const {
    V sum(0);
    Index k = bounds[0];
    if constexpr (lane_count<V> > 1) {
      // A processor would otherwise wait for each sum before it began the next.
      for (; k + 4 <= bounds[1]; k += 4) {
        sum += (term<V, by_column>(k, col) + term<V, by_column>(k + 1, col)) +
               (term<V, by_column>(k + 2, col) + term<V, by_column>(k + 3, col));
      }
    }
    FEWSENSE_DEEP
    for (; k < bounds[1]; ++k) sum += term<V, by_column>(k, col);
    return sum;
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
