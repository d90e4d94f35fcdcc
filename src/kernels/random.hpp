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

/// The successive draws of one stream, as in `Random(stream.at(step).at(sample))`.
class Random {
 public:
  FEWSENSE_SHARED explicit Random(Stream stream) : counter_(~stream.key()) {}

  FEWSENSE_SHARED std::uint64_t bits() { return mix_bits(counter_ += Stream::increment); }

  /// Uniform on 0 ... bound - 1, for a bound far below 2^64.
  FEWSENSE_SHARED Index below(Index bound) { return Index(bits() % std::uint64_t(bound)); }

  /// Strictly between 0 and 1.
  template <class Real = double>
  FEWSENSE_SHARED Real uniform() {
    constexpr unsigned digits = sizeof(Real) == 4 ? 23 : 52;
    return (Real(std::int64_t(bits() >> (64U - digits))) + Real(0.5)) / Real(1ULL << digits);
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

  /// Rate 1. Marsaglia and Tsang (2000), with their boost for a shape below 1.
  template <class Real>
  FEWSENSE_SHARED Real gamma(Real shape) {
    const Real boost = shape < 1 ? exp(log(uniform<Real>()) / shape) : Real(1);
    const Real d = (shape < 1 ? shape + 1 : shape) - Real(1) / 3;
    const Real c = 1 / sqrt(9 * d);
    while (true) {
      const Real x = normal<Real>();
      const Real root = 1 + c * x;
      if (root <= 0) continue;
      const Real v = root * root * root;
      const Real u = uniform<Real>();
      if (u < 1 - Real(0.0331) * x * x * x * x || log(u) < x * x / 2 + d * (1 - v + log(v))) {
        return boost * d * v;
      }
    }
  }

  static constexpr int poisson_inversion_limit = 10;

  /// Inversion for a small rate, and Hörmann's transformed rejection (1993) for a large one.
  template <class Real>
  FEWSENSE_SHARED Real poisson(Real rate) {
    if (rate >= poisson_inversion_limit) return Real(poisson_by_rejection(rate));
    Real mass = exp(-rate);
    Real remaining = uniform<Real>() - mass;
    Real count = 0;
    // Rounding can leave a remainder that the vanishing tail would never use up.
    while (remaining > 0 && mass > Real(1e-17)) {
      count += 1;
      mass *= rate / count;
      remaining -= mass;
    }
    return count;
  }

  /// Exact up to 16 trials, and a rounded normal beyond, which is enough for thinning counts.
  FEWSENSE_SHARED float thin(float trials, float chance) {
    if (trials > 16) {
      const float spread = sqrt(trials * chance * (1 - chance));
      return fmin(trials,
                  fmax(0.0F, std::floor(trials * chance + spread * normal<float>() + 0.5F)));
    }
    int kept = 0;
    for (int trial = 0; trial < int(trials); ++trial) kept += int(uniform<float>() < chance);
    return float(kept);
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

  std::uint64_t counter_;
};

}  // namespace fewsense
