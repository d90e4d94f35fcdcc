#pragma once

#include <algorithm>

#include "fewsense/spectra.hpp"
#include "spectra/settings.hpp"

namespace fewsense::spectra {

/// A photon counter that is blind for a while after each count, and is not kept so by the photons
/// that it misses.
class Detector {
 public:
  /// The instrument has its defaults.
  explicit Detector(const Instrument& instrument)
      : dead_time_(instrument.dead_time.value_or(0)),
        error_(instrument.dead_time ? settings.drift.dead_time_error * dead_time_
                                    : settings.bench.dead_time) {}

  bool is_perfect() const { return error_ == 0; }
  double counted(double photons, double exposure) const {
    return photons / (1 + photons * dead_time_ / exposure);
  }
  /// The inverse, or NaN for a count that is negative or that leaves the counter no time awake.
  double photons(double count, double exposure) const {
    const double awake = 1 - count * dead_time_ / exposure;
    return count >= 0 && awake > 0.01 ? count / awake : std::numeric_limits<double>::quiet_NaN();
  }
  /// A count's Poisson variance over its whole variance, given that of its mean.
  /// Weighting its log likelihood by this keeps a large count from seeming too precise.
  double weight(double photons, double exposure, double relative_variance) const {
    const double rate = photons / exposure;
    const double miscount = std::min(error_ * rate, 0.1);
    return 1 / (1 + dead_time_ * rate + (relative_variance + miscount * miscount) * photons);
  }

 private:
  double dead_time_;
  double error_;
};

}  // namespace fewsense::spectra
