#include "kernels/cpu/small_product.hpp"

#include "kernels/cpu/simd.hpp"

namespace fewsense {
namespace {

/// Its tiles of sums stay in registers.
struct SmallProduct {
  using V = Lanes<float>;
  static constexpr Index lanes = lane_count<V>;

  /// The columns from `left` on, in strips of `width` vectors and then in narrower ones.
  template <Index width>
  void fill(Index left) const {
    constexpr Index height = width == 1 ? 8 : 6;
    for (; left + (width - 1) * lanes < out.cols; left += width * lanes) {
      for (Index top = 0; top < out.rows; top += height) fill_tile<height, width>(top, left);
    }
    if constexpr (width > 1) fill<width - 1>(left);
  }

  template <Index height, Index width>
  void fill_tile(Index top, Index left) const {
    const Index row_step = transposes_a ? 1 : a.stride;
    const Index step = transposes_a ? a.stride : 1;
    const float* rows[height];
    V sums[height][width];
    for (Index i = 0; i < height; ++i) {
      // Past the end, the first row is worked again and not stored.
      rows[i] = a.data + (top + i < out.rows ? top + i : top) * row_step;
      for (V& sum : sums[i]) sum = V(0);
    }
    for (Index k = 0; k < b.rows; ++k) {
      const float* const factors = b.data + k * b.stride + left;
      for (Index i = 0; i < height; ++i) {
        const V weight(rows[i][k * step]);
        for (Index j = 0; j < width; ++j) sums[i][j] += weight * load<V>(factors + j * lanes);
      }
    }
    float tile[height][width * lanes];
    for (Index i = 0; i < height; ++i) {
      for (Index j = 0; j < width; ++j) store(tile[i] + j * lanes, V(scale) * sums[i][j]);
    }
    const Index n = out.cols - left < width * lanes ? out.cols - left : width * lanes;
    for (Index i = 0; i < height && top + i < out.rows; ++i)
      write(tile[i], n, out.data + (top + i) * out.stride + left);
  }

  FEWSENSE_SHARED void write(const float* sums, Index n, float* cells) const {
    Index j = 0;
    for (; j + lanes <= n; j += lanes)
      store(cells + j, load<V>(sums + j) + (keep == 0 ? V(0) : V(keep) * load<V>(cells + j)));
    for (; j < n; ++j) cells[j] = sums[j] + (keep == 0 ? 0 : keep * cells[j]);
  }

  MatrixView<const float> a;
  bool transposes_a;
  MatrixView<const float> b;
  MatrixView<float> out;
  float scale;
  float keep;
};

}  // namespace

template <class Isa>
void small_product_kernel(Isa, MatrixView<const float> a, bool transposes_a,
                          MatrixView<const float> b, MatrixView<float> out, float scale,
                          float keep) {
  // AVX-512 has twice as many registers.
  SmallProduct{a, transposes_a, b, out, scale, keep}.fill<std::is_same_v<Isa, Avx512> ? 4 : 2>(0);
}

template void small_product_kernel(ThisIsa, MatrixView<const float>, bool, MatrixView<const float>,
                                   MatrixView<float>, float, float);

}  // namespace fewsense
