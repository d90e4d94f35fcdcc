// Each lane is a sample, so neither masks nor topics need padding. A tile of samples stays in the
// nearest cache through all its updates, and each product ends in its formula, still in registers.

#include "kernels/cpu/topic_posterior.hpp"

#include <algorithm>

#include "kernels/cpu/simd.hpp"

namespace fewsense {
namespace {

using Floats = Lanes<float>;

// With a panel's six rows, this fills the registers: 32 under AVX-512 and 16 otherwise.
constexpr Index tile_vectors = Floats::size == 16 ? 4 : 2;
constexpr Index tile_samples = tile_vectors * Floats::size;

struct TileRow {
  Floats vectors[tile_vectors];

  float& sample(Index index) { return reinterpret_cast<float*>(vectors)[index]; }
};

/// Calls finish(row, vector, sum) for each cell of the packed matrix times the tile.
template <class Finish>
void multiply_tile(const float* panels, Index n_rows, const std::vector<TileRow>& tile,
                   Finish finish) {
  constexpr Index height = PackedResponse::panel_rows;
  for (Index first = 0; first < n_rows; first += height) {
    Floats sums[height][tile_vectors];
#pragma GCC unroll 24
    for (Index k = 0; k < height * tile_vectors; ++k) {
      sums[k / tile_vectors][k % tile_vectors] = Floats(0);
    }
    for (const TileRow& inputs : tile) {
#pragma GCC unroll 6
      for (auto& row : sums) {
        const Floats weight(*panels++);
#pragma GCC unroll 4
        for (Index v = 0; v < tile_vectors; ++v) row[v] += weight * inputs.vectors[v];
      }
    }
#pragma GCC unroll 6
    for (Index r = 0; r < height; ++r) {
      if (first + r >= n_rows) break;
#pragma GCC unroll 4
      for (Index v = 0; v < tile_vectors; ++v) finish(first + r, v, sums[r][v]);
    }
  }
}

void update_tiles(const TopicPosterior p, const PackedResponse& packed, Index begin, Index end) {
  std::vector<TileRow> counts(p.n_masks);
  std::vector<TileRow> ratios(p.n_masks);
  std::vector<TileRow> weights(p.n_topics);
  const auto update = [&](auto geometric) {
    multiply_tile(packed.mask_panels.data(), p.n_masks, weights,
                  [&](Index i, Index v, Floats rate) {
                    ratios[i].vectors[v] = counts[i].vectors[v] / (rate + Floats(p.dark[i]));
                  });
    multiply_tile(packed.topic_panels.data(), p.n_topics, ratios,
                  [&](Index t, Index v, Floats pull) {
                    Floats& weight = weights[t].vectors[v];
                    weight = next_weight(weight, pull, Floats(p.scales[t]), p.shape, geometric);
                  });
  };

  for (Index first = begin; first < end; first += tile_samples) {
    const Index n = std::min(tile_samples, end - first);
    for (Index i = 0; i < p.n_masks; ++i) {
      for (Index s = 0; s < tile_samples; ++s)
        counts[i].sample(s) = s < n ? p.counts(first + s, i) : 0;
    }
    for (TileRow& row : weights) std::ranges::fill(row.vectors, Floats(p.shape / p.rate));
    for (int left = p.iterations; left > 0; --left) {
      if (p.geometric && left > 1) {
        update(std::true_type());
      } else {
        update(std::false_type());
      }
    }
    for (Index s = 0; s < n; ++s) {
      for (Index t = 0; t < p.n_topics; ++t) p.amounts(first + s, t) = weights[t].sample(s);
    }
  }
}

}  // namespace

template <class Isa>
void topic_posterior_kernel(Isa, const TopicPosterior& problem, const PackedResponse& packed,
                            Index begin, Index end) {
  update_tiles(problem, packed, begin, end);
}

template void topic_posterior_kernel(ThisIsa, const TopicPosterior&, const PackedResponse&, Index,
                                     Index);

}  // namespace fewsense
