#include "cascade/spectra_information.hpp"

#include <array>

#include "kernels/cpu/simd.hpp"

namespace fewsense::spectra {

template <class Isa>
void add_information_rates(Isa, const Contenders& contenders, float* information) {
  using V = Lanes<float>;
  constexpr Index width = V::size;
  constexpr Index n_batches = masks_at_once / width;
  const auto& [table, labels, amounts, class_weights, negligible, dark] = contenders;
  std::array<V, n_batches> rates;
  std::array<V, n_batches> mixed;
  std::array<V, n_batches> sums;
  rates.fill(V(dark));
  mixed.fill(V(0.0F));
  sums.fill(V(0.0F));
  float total_weight = 0;
  for (Index k = 0; k < table.rows; ++k) {
    if (class_weights[labels[k]] < negligible) continue;
    // Most strangers soon count for nothing.
    if (amounts[k] > 1e-3) {
      const auto amount = V(float(amounts[k]));
      for (Index b = 0; b < n_batches; ++b) rates[b] += amount * load<V>(&table(k, b * width));
    }
    if (k + 1 < table.rows && labels[k + 1] == labels[k]) continue;
    const auto weight = float(class_weights[labels[k]]);
    total_weight += weight;
    for (Index b = 0; b < n_batches; ++b) {
      mixed[b] += weight * rates[b];
      sums[b] += weight * rates[b] * log(rates[b]);
      rates[b] = V(dark);
    }
  }
  for (Index b = 0; b < n_batches; ++b) {
    float* const out = information + b * width;
    store(out, load<V>(out) + sums[b] - mixed[b] * log(mixed[b] / total_weight));
  }
}

template void add_information_rates(ThisIsa, const Contenders&, float*);

}  // namespace fewsense::spectra
