#include "cascade/spectra_update.hpp"

#include "kernels/cpu/simd.hpp"
#include "spectra/misfit.hpp"

namespace fewsense::spectra {

template <class Isa>
void update_by_laplace(Isa, const Hypotheses& hypotheses, const double* rates_of_light,
                       double exposure, double dark, double count) {
  const auto update = [&]<class V>(Index k, V) {
    const V light = V(exposure) * load<V>(rates_of_light + k) + V(least_count);
    const V shape = load<V>(hypotheses.shapes + k);
    const V rate = load<V>(hypotheses.rates + k);
    const V decay = rate + light;
    if (count == 0) {
      store(hypotheses.log_weights + k,
            load<V>(hypotheses.log_weights + k) - shape * log(decay / rate));
      store(hypotheses.rates + k, decay);
      return;
    }
    // The share of the count that is light, and the likeliest brightness, in turn.
    V share(1);
    V peak = (shape + V(count)) / decay;
    for (int step = 0; dark > 0 && step < 3; ++step) {
      share = peak * light / (peak * light + V(dark));
      peak = (shape + share * V(count)) / decay;
    }
    const V curvature = shape + share * share * V(count);
    const V evidence = shape * (log(peak * rate / shape) + V(1)) - peak * decay +
                       V(count) * log(peak * light + V(dark)) - V(0.5) * log(curvature / shape);
    store(hypotheses.log_weights + k, load<V>(hypotheses.log_weights + k) + evidence);
    store(hypotheses.shapes + k, curvature);
    store(hypotheses.rates + k, curvature / peak);
  };
  constexpr Index width = Lanes<double>::size;
  Index k = 0;
  for (; k + width <= hypotheses.size; k += width) update(k, Lanes<double>());
  for (; k < hypotheses.size; ++k) update(k, 0.0);
}

template void update_by_laplace(ThisIsa, const Hypotheses&, const double*, double, double, double);

}  // namespace fewsense::spectra
