#pragma once

// How an instrument and its samples depart from the references, as random effects: a spectrum s is
// seen as s + baseline(s) + Σ_e z_e change_e(s), with independent standard normal z.

#include "spectra/replicates.hpp"

namespace fewsense::spectra {

/// The instrument with a value for each departure that was not stated: a bench instrument's if the
/// axis is in 1/cm or nm, else 0. `dead_time` stays unset where it is a bench instrument's.
Instrument with_defaults(Instrument instrument, bool expects_fluorescence);

/// Bernstein's polynomials, whose non-negative sums are smooth baselines. Each row sums to 1.
Matrix baseline_shapes(Index degree, Index n_bins);

/// The effects of the optics come first: shift, blur, tilt and stretch. The baseline's follow.
struct DriftEffects {
  Index optical;
  Index all;
};
DriftEffects count_drift_effects(const Instrument& instrument);

class Drift {
 public:
  /// The instrument has its defaults. `scale` multiplies the effects of the optics.
  Drift(const Instrument& instrument, Index n_bins, double scale = 1);

  Index n_effects() const { return std::ssize(optics_) + baselines_.rows(); }
  /// For each bin, the variance of the light that a mask's edge just before it misplaces, on
  /// average over the spectra. Empty if there is no shift.
  std::vector<double> edge_variances(const Matrix& spectra) const;
  /// The relative error of each reading of such spectra that the effects leave out. Empty if there
  /// are no effects.
  std::vector<double> spreads(const Instrument& instrument, const Measurements& measurements,
                              const Matrix& spectra) const;

  /// The spectra with the mean baseline.
  Matrix with_baseline(Matrix spectra) const;
  /// (spectra · effects) x bins.
  Matrix changes(const Matrix& spectra) const;
  /// `counts_through` of those changes, by a quicker way.
  Matrix count_changes(const Instrument& instrument, const Measurements& measurements,
                       const Matrix& spectra) const;
  /// At least `n_copies` spectra for each class, with the baseline, each moved one standard
  /// deviation either way along every effect.
  Labelled copies(const Labelled& spectra, Index n_copies) const;

 private:
  /// A linear map of spectra, in which each bin's change comes from its neighbours.
  struct Tap {
    std::int32_t to;
    std::int32_t from;
    double weight;
  };
  using Taps = std::vector<Tap>;

  static void add_move(std::span<const double> edges, double distance, double bend, double weight,
                       Taps& taps);
  static void merge_taps(Taps& taps);

  std::vector<double> edges_;
  double shift_;
  double scale_;
  std::vector<Taps> optics_;
  /// shapes x bins: one standard deviation of each, for a unit of signal.
  Matrix baselines_;
};

}  // namespace fewsense::spectra
