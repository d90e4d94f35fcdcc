#include "cascade/sensor_kernels.hpp"

#include <bit>

#include "cascade/sensor_settings.hpp"
#include "kernels/cpu/simd.hpp"

namespace fewsense::cascade {
namespace {

/// Calls visit.operator()<V>(first) on vectors, and on scalars for what is left.
template <class Visit>
FEWSENSE_SHARED void for_lanes(Index size, Visit visit) {
  Index first = 0;
  for (; first + lane_count<Lanes<double>> <= size; first += lane_count<Lanes<double>>) {
    visit.template operator()<Lanes<double>>(first);
  }
  for (; first < size; ++first) visit.template operator()<double>(first);
}

/// Adds share times `count` vectors of bytes. Four vectors are one load of whole numbers, each of
/// which holds four bytes, so lane i of vector j is then byte 4i + j.
template <class V, Index count>
FEWSENSE_SHARED void add_bytes(V share, const std::uint8_t* bytes, V* sums) {
  if constexpr (count == 4) {
    static_assert(std::endian::native == std::endian::little);
    using Whole = Lanes<std::int32_t>;
    const auto packed = load<Whole>(reinterpret_cast<const std::int32_t*>(bytes));
    for (int j = 0; j < 4; ++j) sums[j] += share * to_float((packed >> 8 * j) & Whole(255));
  } else {
    sums[0] += share * load<V>(bytes);
  }
}

/// The last strip overlaps the one before, and so writes some terms twice.
template <class V, Index count>
FEWSENSE_SHARED void information_in_strips(const LikelyLatents& latents, double* terms) {
  const auto& [table, list] = latents;
  constexpr Index lanes = lane_count<V>;
  for (Index next = 0; next < table.cols; next += count * lanes) {
    const Index first = next + count * lanes <= table.cols ? next : table.cols - count * lanes;
    V means[count];
    V mixed[count];
    V sums[count];
    for (Index j = 0; j < count; ++j) means[j] = mixed[j] = sums[j] = V(0.0F);
    float total = 0;
    for (Index k = 0; k < list.rows; ++k) {
      add_bytes<V, count>(V(float(list(k, 1))), &table(Index(list(k, 0)), first), means);
      const auto probability = float(list(k, 2));
      if (probability == 0) continue;
      total += probability;
      for (Index j = 0; j < count; ++j) {
        mixed[j] += V(probability) * means[j];
        sums[j] += V(probability) * means[j] * log(means[j]);
        means[j] = V(0.0F);
      }
    }
    float strip[count * lanes];
    for (Index j = 0; j < count; ++j) {
      store(strip + j * lanes, sums[j] - mixed[j] * log(mixed[j] / V(total)));
    }
    for (Index i = 0; i < lanes; ++i) {
      for (Index j = 0; j < count; ++j) terms[first + count * i + j] = strip[j * lanes + i];
    }
  }
}

}  // namespace

template <class Isa>
void condition(Isa, const Conditioning& step, double* means, double* variances) {
  const MatrixView<double> factors = step.factors;
  const Index last = factors.rows - 1;
  const double inverse = 1 / step.spread;
  for_lanes(factors.cols, [&]<class V>(Index first) {
    V factor = load<V>(step.covariances + first);
    for (Index i = 0; i < last; ++i) {
      factor -= V(factors(i, step.sensor)) * load<V>(&factors(i, first));
    }
    factor *= V(inverse);
    store(&factors(last, first), factor);
    store(means + first, load<V>(means + first) + V(step.surprise) * factor);
    store(variances + first, fmax(load<V>(variances + first) - factor * factor, V(least_variance)));
  });
}

template <class Isa>
void variance_ratios(Isa, const double* weights, MatrixView<const double> means,
                     MatrixView<const double> variances, double* ratios) {
  for_lanes(means.cols, [&]<class V>(Index first) {
    V mean(0.0);
    V square(0.0);
    V within(0.0);
    V precision(0.0);
    for (Index label = 0; label < means.rows; ++label) {
      if (weights[label] == 0) continue;
      const V weight(weights[label]);
      const V own = load<V>(&means(label, first));
      const V variance = load<V>(&variances(label, first));
      mean += weight * own;
      square += weight * own * own;
      within += weight * variance;
      precision += weight / variance;
    }
    const V unevenness = fmin(fmax(within * precision - V(1.0), V(0.0)), V(1.0));
    store(ratios + first,
          fmax(square - mean * mean, V(0.0)) / within + V(settings.spread_weight) * unevenness);
  });
}

template <class Isa>
void information_terms(Isa, const LikelyLatents& latents, double* terms) {
  using V = Lanes<float>;
  if (latents.table.cols >= 4 * lane_count<V>) {
    information_in_strips<V, 4>(latents, terms);
  } else if (latents.table.cols >= lane_count<V>) {
    information_in_strips<V, 1>(latents, terms);
  } else {
    information_in_strips<float, 1>(latents, terms);
  }
}

template void condition(ThisIsa, const Conditioning&, double*, double*);
template void variance_ratios(ThisIsa, const double*, MatrixView<const double>,
                              MatrixView<const double>, double*);
template void information_terms(ThisIsa, const LikelyLatents&, double*);

}  // namespace fewsense::cascade
