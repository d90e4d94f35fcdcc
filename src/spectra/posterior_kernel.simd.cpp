#include "spectra/posterior_kernel.hpp"

#include <numbers>

#include "kernels/cpu/simd.hpp"
#include "spectra/misfit.hpp"

namespace fewsense::spectra {

// In u = log g, the log density is f = shape u - decay g + Σ y log(g light + dark). Its derivatives
// need the sums of y s^k, where s is the share of a reading's mean that is light.
template <class Isa>
void score_by_laplace(Isa, const DarkTerms& terms, std::span<const double> counts,
                      std::span<const double> dark, double* scores, double* curvatures) {
  using V = Lanes<double>;
  const Index n_readings = std::ssize(counts);
  for (Index first = 0; first < terms.light.cols; first += V::size) {
    const auto light = [&](Index reading) { return load<V>(&terms.light(reading, first)); };
    const V shape = load<V>(terms.shapes + first);
    V decay = load<V>(terms.rates + first);
    double excess = 0;
    for (Index i = 0; i < n_readings; ++i) {
      if (std::isnan(counts[i])) continue;
      decay += light(i);
      excess += max(counts[i] - dark[i], 0.1 * counts[i]);
    }
    const V per_count = V(1) / decay;
    V peak = (shape + V(excess)) * per_count;
    V first_sum;
    V second_sum;
    V third_sum;
    V fourth_sum;
    V slope;
    for (int step = 0;; ++step) {
      first_sum = second_sum = third_sum = fourth_sum = V(0);
      for (Index i = 0; i < n_readings; ++i) {
        if (!(counts[i] > 0)) continue;
        const V share = peak * light(i) / (peak * light(i) + V(dark[i]));
        const V squared = V(counts[i]) * share * share;
        first_sum += V(counts[i]) * share;
        second_sum += squared;
        third_sum += squared * share;
        fourth_sum += squared * share * share;
      }
      slope = shape + first_sum - decay * peak;
      const auto far = slope * slope > V(0.003) * (shape + second_sum);
      if (step == 30 || !any(far)) break;
      // At the peak, decay g = shape + first_sum. Newton's method on the reciprocals of both.
      const V move = (shape + first_sum) / (shape + second_sum) * slope * per_count;
      peak = select(far, max(peak + move, shape * per_count), peak);
    }
    const V common = first_sum - decay * peak;
    const V curvature = max(-common + second_sum, V(0.5) * shape);
    const V width = V(1) / curvature;
    const V third = (common - V(3) * second_sum + V(2) * third_sum) * width;
    const V fourth = (common - V(7) * second_sum + V(12) * third_sum - V(6) * fourth_sum) * width;
    V score = load<V>(terms.constants + first) + shape * log(peak) - decay * peak +
              V(0.5) * log(V(2 * std::numbers::pi) * width) +
              width * (V(0.5) * slope * (slope + third) + V(0.125) * fourth +
                       V(5.0 / 24) * third * third);
    for (Index i = 0; i < n_readings; ++i) {
      if (counts[i] > 0) score += V(counts[i]) * log(peak * light(i) + V(dark[i]));
    }
    store(scores + first, score);
    store(curvatures + first, curvature);
  }
}

template <class Isa>
bool counts_fit(Isa, std::span<const double> counts, const ReferenceCounts& reference) {
  using V = Lanes<double>;
  const auto sum_over_counts = [&](auto term) {
    V sum(0);
    for (std::size_t i = 0; i < counts.size(); i += V::size) {
      const V count = load<V>(&counts[i]);
      const auto used = count >= V(0);
      const V value = term(select(used, count, V(1)), load<V>(reference.light + i),
                           load<V>(reference.dark + i));
      sum += select(used, value, V(0));
    }
    return sum_lanes(sum);
  };
  double brightness = 1;
  // Least squares weighted by the inverse variances, which without dark counts is the likeliest.
  for (int step = 0; step < (reference.has_dark ? 3 : 1); ++step) {
    const auto weight = [&](V light, V dark) {
      return reference.has_dark ? light / (V(brightness) * light + dark) * V(brightness) : V(1);
    };
    const double seen = sum_over_counts(
        [&](V count, V light, V dark) { return weight(light, dark) * (count - dark); });
    const double expected =
        sum_over_counts([&](V, V light, V dark) { return weight(light, dark) * light; });
    brightness = std::clamp(seen / (expected + least_count), reference.least_brightness,
                            reference.most_brightness);
  }
  const double misfit = sum_over_counts([&](V count, V light, V dark) {
    return misfit_of(count, V(brightness) * light + dark + V(least_count), reference.tolerance);
  });
  return is_chance(misfit, sum_over_counts([](V, V, V) { return V(1); }) - 1);
}

template void score_by_laplace(ThisIsa, const DarkTerms&, std::span<const double>,
                               std::span<const double>, double*, double*);
template bool counts_fit(ThisIsa, std::span<const double>, const ReferenceCounts&);

}  // namespace fewsense::spectra
