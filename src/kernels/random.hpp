#pragma once

// Counter-based random numbers. A draw is addressed by seed, purpose, step and sample, so neither
// the thread nor the device that makes it matters.

#include <cstdint>
#include <string_view>

#include "kernels/special.hpp"

namespace fewsense {

/// The output function of SplitMix64 (Steele, Lea and Flood 2014).
FEWSENSE_SHARED constexpr std::uint64_t mix_bits(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31U);
}

/// The address of a family of draws.
class Stream {
 public:
  Stream() = default;
  constexpr Stream(std::uint64_t seed, std::string_view purpose)
      : key_(mix_bits(seed + increment)) {
    for (const char letter : purpose) *this = at(letter);
  }

  /// The independent stream of one step, sample or start.
  FEWSENSE_SHARED constexpr Stream at(Index index) const {
    Stream child = *this;
    child.key_ = mix_bits(key_ + (std::uint64_t(index) + 1) * increment);
    return child;
  }
  FEWSENSE_SHARED constexpr std::uint64_t key() const { return key_; }

  static constexpr std::uint64_t increment = 0x9e3779b97f4a7c15;

 private:
  std::uint64_t key_ = 0;
};

/// Gamma(shape, 1) in each lane: Marsaglia and Tsang (2000), with their boost for a shape below 1.
template <class V, class Real, class Source>
FEWSENSE_SHARED V draw_gamma(Real shape, Source& source) {
  // The floor keeps a float's product with a small rate from being subnormal, which is slow.
  const Real least_log = sizeof(Real) == 4 ? -40 : -600;
  const V boost =
      shape < 1 ? exp(fmax(log(source.template uniform<V>()) / V(shape), V(least_log))) : V(1);
  const Real d = (shape < 1 ? shape + 1 : shape) - Real(1) / 3;
  V accepted(0);
  while (any(accepted == V(0))) {
    const V x = source.template normal<V>();
    const V root = fmax(V(1) + V(1 / sqrt(9 * d)) * x, V(Real(1e-10)));
    const V cube = root * root * root;
    const V bound = x * x * V(Real(0.5)) + V(d) * (V(1) - cube + log(cube));
    const V proposal = select(log(source.template uniform<V>()) < bound, cube, V(0));
    accepted = select(accepted == V(0), proposal, accepted);
  }
  return boost * V(d) * accepted;
}

/// The Poisson count at a quantile. It takes about `rate` steps, and needs exp(-rate) > 1e-30.
template <class V, class Real>
FEWSENSE_SHARED V poisson_quantile(V rate, V quantile) {
  V mass = exp(-rate);
  V remaining = quantile - mass;
  V count(0);
  // A vector waits for its slowest lane anyway, so it checks seldom.
  constexpr int run = lane_count<V> > 1 ? 8 : 1;
  for (Real k = 0; any(remaining > V(0)); k += run) {
    mass = select(remaining > V(0), mass, V(0));
    for (int step = 1; step <= run; ++step) {
      count = select(remaining > V(0), count + V(1), count);
      mass *= rate * V(1 / (k + Real(step)));
      remaining -= mass;
    }
    // Rounding can leave a remainder that the vanishing tail would never use up.
    remaining = select(mass * V(Real(1e7)) < remaining && V(k + run) > rate, V(0), remaining);
  }
  return count;
}

/// The successive draws of one stream, as in `Random(stream.at(step).at(sample))`.
class Random {
 public:
  Random() = default;
  FEWSENSE_SHARED explicit Random(Stream stream) : counter_(~stream.key()) {}

  FEWSENSE_SHARED std::uint64_t bits() { return mix_bits(counter_ += Stream::increment); }

  /// Uniform on 0 ... bound - 1, for a bound far below 2^64.
  FEWSENSE_SHARED Index below(Index bound) { return Index(bits() % std::uint64_t(bound)); }

  /// Strictly between 0 and 1.
  template <class Real = double>
  FEWSENSE_SHARED Real uniform() {
    constexpr unsigned digits = sizeof(Real) == 4 ? 23 : 52;
    using Whole = std::conditional_t<sizeof(Real) == 4, std::int32_t, std::int64_t>;
    return (Real(Whole(bits() >> (64U - digits))) + Real(0.5)) / Real(1ULL << digits);
  }

  /// Marsaglia's polar method.
  template <class Real = double>
  FEWSENSE_SHARED Real normal() {
    while (true) {
      const Real x = 2 * uniform<Real>() - 1;
      const Real y = 2 * uniform<Real>() - 1;
      const Real radius = x * x + y * y;
      if (radius < 1) return x * sqrt(-2 * log(radius) / radius);
    }
  }

  /// Rate 1.
  template <class Real>
  FEWSENSE_SHARED Real gamma(Real shape) {
    return draw_gamma<Real>(shape, *this);
  }

  /// Inversion for a small rate, and Hörmann's transformed rejection (1993) for a large one.
  template <class Real>
  FEWSENSE_SHARED Real poisson(Real rate) {
    return rate < 10 ? poisson_quantile<Real, Real>(rate, uniform<Real>())
                     : Real(poisson_by_rejection(rate));
  }

  /// How many of `trials` counts survive when each does with a chance, rounded down to 128ths.
  /// Exact up to 64 trials, and of the right mean and variance beyond.
  FEWSENSE_SHARED float thin(float trials, float chance) {
    const auto in_128 = unsigned(chance * 128);
    if (trials > 64) {
      const float mean = trials * float(in_128) / 128;
      const float spread = sqrt(mean * float(128 - in_128) / 128);
      // Four uniform numbers of 16 bits sum to a near enough normal, with no logarithm or loop.
      const std::uint64_t word = bits();
      const std::uint64_t pairs = (word & 0xffff0000ffff) + ((word >> 16U) & 0xffff0000ffff);
      const float score = (float(std::int32_t(pairs + (pairs >> 32U))) - 131070) / 37837;
      const float drawn = std::floor(mean + spread * score + 0.5F);
      return drawn < 0 ? 0 : drawn > trials ? trials : drawn;
    }
    float kept = 0;
    for (int left = int(trials); left > 0; left -= 8) kept += thin_few(left, chance);
    return kept;
  }

  /// The same for the first eight of at most 64 trials, with no branch.
  FEWSENSE_SHARED float thin_few(int trials, float chance) {
    // Each byte is a trial: seven random bits plus the chance carry into the eighth on success.
    constexpr std::uint64_t ones = 0x0101010101010101;
    const std::uint64_t won = (bits() & (127 * ones)) + std::uint64_t(int(chance * 128)) * ones;
    // In the same way, byte i carries if there are more than i trials.
    const std::uint64_t tried = 0x78797a7b7c7d7e7f + std::uint64_t(trials) * ones;
    return float(int(((((won & tried) >> 7U) & ones) * ones) >> 56U));
  }

  /// An index drawn from rising cumulative weights.
  template <class Real>
  FEWSENSE_SHARED Index choose(const Real* cumulative, Index size) {
    const Real point = uniform<Real>() * cumulative[size - 1];
    Index low = 0;
    for (Index high = size - 1; low < high;) {
      const Index middle = (low + high) / 2;
      if (cumulative[middle] > point) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

 private:
  template <class Real>
  FEWSENSE_SHARED double poisson_by_rejection(Real rate) {
    const Real b = Real(0.931) + Real(2.53) * sqrt(rate);
    const Real a = Real(-0.059) + Real(0.02483) * b;
    const Real squeeze = Real(0.9277) - Real(3.6224) / (b - 2);
    while (true) {
      const Real u = uniform<Real>() - Real(0.5);
      const Real v = uniform<Real>();
      const Real margin = Real(0.5) - std::abs(u);
      const double k = std::floor((2 * a / margin + b) * u + rate + Real(0.43));
      if (margin >= Real(0.07) && v <= squeeze) return k;
      if (k < 0 || (margin < Real(0.013) && v > margin)) continue;
      const Real envelope =
          (Real(1.1239) + Real(1.1328) / (b - Real(3.4))) / (a / (margin * margin) + b);
      // Written so that a rate that is not finite ends the loop.
      if (!(log(v * envelope) > k * log(double(rate)) - rate - log_gamma(k + 1))) return k;
    }
  }

  std::uint64_t counter_ = 0;
};

}  // namespace fewsense
