#include "sensors/mixture_kernel.hpp"

#include "kernels/cpu/simd.hpp"

namespace fewsense::sensors {

template <class Isa>
void add_cluster_density(Isa, const ClusterTerm& term, float* total, float* own_total) {
  using V = Lanes<float>;
  for (Index i = 0; i < mixture_block; i += V::size) {
    const V miss = load<V>(term.cells + i) - load<V>(term.expected + i);
    const V spread = load<V>(term.spread + i) + V(term.curvature) * miss * miss;
    const V exponent = V(term.log_scale) + load<V>(term.offset + i) - V(term.power) * log(spread);
    const V density = exp(fmin(fmax(exponent, V(-80.0F)), V(80.0F)));
    store(total + i, load<V>(total + i) + density);
    store(own_total + i, load<V>(own_total + i) + load<V>(term.own + i) * density);
  }
}

template void add_cluster_density(ThisIsa, const ClusterTerm&, float*, float*);

}  // namespace fewsense::sensors
