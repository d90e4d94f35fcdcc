#pragma once

#include <cstdint>

#include "kernels/random.hpp"

namespace fewsense {

/// One `Random` for each lane, so that a cell's draws do not depend on the width of the lanes.
template <class V>
struct LaneRandom {
  Random lanes[lane_count<V>];

  FEWSENSE_SHARED LaneRandom(Stream stream, Index first_cell) {
    for (Index l = 0; l < lane_count<V>; ++l) lanes[l] = Random(stream.at(first_cell + l));
  }

  template <class>
  FEWSENSE_SHARED V uniform() {
    float values[lane_count<V>];
    // Rolled, the loop is vectorised.
    FEWSENSE_ROLLED
    for (Index l = 0; l < lane_count<V>; ++l) values[l] = lanes[l].template uniform<float>();
    return load<V>(values);
  }

  /// Box and Muller's method, which has no branch.
  template <class>
  FEWSENSE_SHARED V normal() {
    const V radius = sqrt(V(-2) * log(uniform<V>()));
    return radius * cos(V(3.14159265F) * uniform<V>());
  }
};

struct SampleGamma {
  Index rows, cols;
  Stream stream;
  float shape, rate;
  float* out;

  Index row_work() const { return 16 * cols; }

  template <class V>
  FEWSENSE_SHARED void lanes(Index row, Index col) const {
    LaneRandom<V> random(stream, row * cols + col);
    store(out + row * cols + col, draw_gamma<V>(shape, random) / V(rate));
  }
};

/// counts = added + Poisson(rates + dark), where each of the three may be absent.
struct SamplePoisson {
  Index rows, cols;
  Stream stream;
  const float* rates;
  /// One for each column.
  const float* dark;
  const float* added;
  float* counts;

  Index row_work() const { return 16 * cols; }

  template <class V>
  FEWSENSE_SHARED void lanes(Index row, Index col) const {
    constexpr float inversion_limit = 64;
    const Index i = row * cols + col;
    const V rate = (rates != nullptr ? load<V>(rates + i) : V(0)) +
                   (dark != nullptr ? load<V>(dark + col) : V(0));
    LaneRandom<V> random(stream, i);
    V drawn = poisson_quantile<V, float>(select(rate < V(inversion_limit), rate, V(0)),
                                         random.template uniform<V>());
    if (any(rate >= V(inversion_limit))) {
      float cells[lane_count<V>];
      store(cells, select(rate < V(inversion_limit), V(-1), rate));
      for (Index l = 0; l < lane_count<V>; ++l) {
        cells[l] = cells[l] < 0 ? 0 : random.lanes[l].poisson(cells[l]);
      }
      drawn += load<V>(cells);
    }
    store(counts + i, added != nullptr ? drawn + load<V>(added + i) : drawn);
  }
};

/// Each sample's chance that thinning keeps one of its counts, between `least` and `most`.
struct ThinningChances {
  Stream stream;
  float least, most;

  FEWSENSE_SHARED float of(Index sample) const {
    // A golden-ratio sequence spreads the chances evenly, for the cost of one product.
    const auto place = std::uint32_t(stream.key()) + 0x9e3779b9U * std::uint32_t(sample);
    return least + float(int(place >> 16U)) / 65536 * (most - least);
  }
};

/// A row here is one stored entry.
struct ThinCounts {
  Index rows;
  ThinningChances chances;
  const std::uint16_t* entry_samples;
  const float* counts;
  float* kept;

  static Index row_work() { return 8; }

  FEWSENSE_SHARED float thinned(Index entry) const {
    return Random(chances.stream.at(entry)).thin(counts[entry], chances.of(entry_samples[entry]));
  }

  template <class V>
  FEWSENSE_SHARED void row(Index entry) const {
    kept[entry] = thinned(entry);
  }
};

}  // namespace fewsense
