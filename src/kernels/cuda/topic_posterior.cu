// Every posterior update in one kernel, on tensor cores. A warp owns 16 samples, and their weights
// never leave its registers: the result of one TF32 product is, as it stands, an operand of the
// next.
//
// In mma.m16n8k8, lane (g, t) = (lane / 4, lane % 4) holds columns 2t and 2t + 1 of a result, in
// rows g and g + 8, but columns t and t + 4 of a left operand. A sum does not care about its order,
// so the right operand is packed with its rows permuted to match, and nothing is shuffled between
// lanes.

#include "kernels/cuda/launch.hpp"

namespace fewsense {
namespace {

constexpr int warp_lanes = 32;
constexpr int warp_samples = 16;
constexpr int block_warps = 4;
constexpr int block_threads = block_warps * warp_lanes;
/// Masks or topics in a tile.
constexpr int tile = 8;
/// Mask tiles in flight together, which hides the latency of each product.
constexpr int pair = 2;
constexpr int most_tiles_in_registers = 16;

/// A lane's part of 16 samples x 8 masks or topics: rows g, g, g + 8, g + 8.
struct alignas(16) Fragment {
  float cells[4];
};

struct Scratch {
  Scratch(const TopicPosterior& problem, void* memory)
      : mask_tiles(int(padded(problem.n_masks) / tile)),
        topic_tiles(int((problem.n_topics + tile - 1) / tile)),
        n_warps((problem.counts.rows + warp_samples - 1) / warp_samples),
        counts(static_cast<Fragment*>(memory)) {
    for (const int size : {2, 4, 8, 10, 13, most_tiles_in_registers}) {
      if (topic_tiles > size) continue;
      topic_tiles = size;
      break;
    }
    if (memory == nullptr) return;
    for_rates = reinterpret_cast<float2*>(counts + n_count_fragments());
    for_pulls = for_rates + n_operands();
  }

  Index n_count_fragments() const { return n_warps * mask_tiles * warp_lanes; }
  __host__ __device__ int n_operands() const { return mask_tiles * topic_tiles * warp_lanes; }

  int mask_tiles;
  int topic_tiles;
  Index n_warps;
  /// [warp][mask tile][lane].
  Fragment* counts;
  /// The response as each product's right operand: [mask tile][topic tile][lane].
  float2* for_rates = nullptr;
  float2* for_pulls = nullptr;
};

/// Tensor cores would cut off the low bits, which biases a sum of positive terms.
__device__ float round_to_tf32(float value) {
  return __uint_as_float((__float_as_uint(value) + 0x1000U) & 0xffffe000U);
}

__device__ void multiply_add(Fragment& sum, const Fragment& left, float2 right) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sum.cells[0]), "+f"(sum.cells[1]), "+f"(sum.cells[2]), "+f"(sum.cells[3])
      : "r"(__float_as_uint(left.cells[0])), "r"(__float_as_uint(left.cells[2])),
        "r"(__float_as_uint(left.cells[1])), "r"(__float_as_uint(left.cells[3])),
        "r"(__float_as_uint(right.x)), "r"(__float_as_uint(right.y)));
}

__global__ void pack_response(const TopicPosterior p, const Scratch scratch) {
  const int index = int(blockIdx.x * blockDim.x + threadIdx.x);
  if (index >= scratch.n_operands()) return;
  const int g = index % warp_lanes / 4;
  const int t = index % 4;
  const int topic = index / warp_lanes % scratch.topic_tiles * tile;
  const int mask = index / warp_lanes / scratch.topic_tiles * tile;
  const auto at = [&](int row, int col) {
    const bool inside = row < p.n_topics && col < p.n_masks;
    return inside ? round_to_tf32(p.response.data[row * p.response.stride + col]) : 0.0F;
  };
  scratch.for_rates[index] = {at(topic + 2 * t, mask + g), at(topic + 2 * t + 1, mask + g)};
  scratch.for_pulls[index] = {at(topic + g, mask + 2 * t), at(topic + g, mask + 2 * t + 1)};
}

/// With more than `most_tiles_in_registers`, the weights are in local memory and the loops rolled.
template <int capacity>
__global__ void __launch_bounds__(block_threads, 1)
    update_posteriors(const TopicPosterior p, const Scratch scratch) {
  constexpr int unrolled = capacity <= most_tiles_in_registers ? capacity : 1;
  const int topic_tiles = capacity <= most_tiles_in_registers ? capacity : scratch.topic_tiles;
  const Index warp = Index(blockIdx.x) * block_warps + threadIdx.x / warp_lanes;
  if (warp >= scratch.n_warps) return;
  const int lane = int(threadIdx.x % warp_lanes);
  const auto sample_of = [&](int cell) { return warp * warp_samples + lane / 4 + cell / 2 * 8; };
  const auto column_of = [&](int in_tile, int cell) {
    return in_tile * tile + lane % 4 * 2 + cell % 2;
  };

  Fragment* const counts = scratch.counts + warp * scratch.mask_tiles * warp_lanes + lane;
  for (int m = 0; m < scratch.mask_tiles; ++m) {
    Fragment own;
    for (int c = 0; c < 4; ++c) {
      const bool inside = sample_of(c) < p.counts.rows && column_of(m, c) < p.n_masks;
      own.cells[c] = inside ? p.counts.data[sample_of(c) * p.counts.stride + column_of(m, c)] : 0;
    }
    counts[m * warp_lanes] = own;
  }

  Fragment weights[capacity];
  Fragment pulls[capacity];
  const float prior_mean = round_to_tf32(p.shape / p.rate);
#pragma unroll unrolled
  for (int k = 0; k < topic_tiles; ++k)
    weights[k] = {prior_mean, prior_mean, prior_mean, prior_mean};

  for (int left = p.iterations; left > 0; --left) {
#pragma unroll unrolled
    for (int k = 0; k < topic_tiles; ++k) pulls[k] = {};
#pragma unroll 2
    for (int m = 0; m < scratch.mask_tiles; m += pair) {
      const auto operand = [&](const float2* packed, int j, int k) {
        return __ldg(packed + (m * topic_tiles * warp_lanes + lane) +
                     (j * topic_tiles + k) * warp_lanes);
      };
      Fragment ratios[pair] = {};
#pragma unroll unrolled
      for (int k = 0; k < topic_tiles; ++k) {
        for (int j = 0; j < pair; ++j)
          multiply_add(ratios[j], weights[k], operand(scratch.for_rates, j, k));
      }
      for (int j = 0; j < pair; ++j) {
        const Fragment own = counts[(m + j) * warp_lanes];
        for (int c = 0; c < 4; ++c) {
          const float dark = __ldg(p.dark + min(column_of(m + j, c), int(p.n_masks) - 1));
          ratios[j].cells[c] = round_to_tf32(__fdividef(own.cells[c], ratios[j].cells[c] + dark));
        }
      }
      for (int j = 0; j < pair; ++j) {
#pragma unroll unrolled
        for (int k = 0; k < topic_tiles; ++k)
          multiply_add(pulls[k], ratios[j], operand(scratch.for_pulls, j, k));
      }
    }
    const auto update = [&](bool geometric) {
#pragma unroll unrolled
      for (int k = 0; k < topic_tiles; ++k) {
        for (int c = 0; c < 4; ++c) {
          const float scale = __ldg(p.scales + min(column_of(k, c), int(p.n_topics) - 1));
          float& weight = weights[k].cells[c];
          weight = round_to_tf32(next_weight(weight, pulls[k].cells[c], scale, p.shape, geometric));
        }
      }
    };
    if (p.geometric && left > 1) {
      update(true);
    } else {
      update(false);
    }
  }

#pragma unroll unrolled
  for (int k = 0; k < topic_tiles; ++k) {
    for (int c = 0; c < 4; ++c) {
      if (sample_of(c) >= p.counts.rows || column_of(k, c) >= p.n_topics) continue;
      p.amounts.data[sample_of(c) * p.amounts.stride + column_of(k, c)] = weights[k].cells[c];
    }
  }
}

using PosteriorKernel = void (*)(TopicPosterior, Scratch);

PosteriorKernel kernel_for(int topic_tiles) {
  switch (topic_tiles) {
    case 2:
      return update_posteriors<2>;
    case 4:
      return update_posteriors<4>;
    case 8:
      return update_posteriors<8>;
    case 10:
      return update_posteriors<10>;
    case 13:
      return update_posteriors<13>;
    case most_tiles_in_registers:
      return update_posteriors<most_tiles_in_registers>;
    default:
      return update_posteriors<max_cuda_topics / tile>;
  }
}

}  // namespace

std::size_t topic_posterior_bytes(const TopicPosterior& problem) {
  const Scratch scratch(problem, nullptr);
  return scratch.n_count_fragments() * sizeof(Fragment) + 2 * scratch.n_operands() * sizeof(float2);
}

void launch_topic_posterior(const TopicPosterior& problem, void* memory, cudaStream_t stream) {
  const Scratch scratch(problem, memory);
  const int pack_blocks = (scratch.n_operands() + block_threads - 1) / block_threads;
  pack_response<<<pack_blocks, block_threads, 0, stream>>>(problem, scratch);
  const auto blocks = unsigned((scratch.n_warps + block_warps - 1) / block_warps);
  kernel_for(scratch.topic_tiles)<<<blocks, block_threads, 0, stream>>>(problem, scratch);
}

}  // namespace fewsense
