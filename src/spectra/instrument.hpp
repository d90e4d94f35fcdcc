#pragma once

#include <algorithm>

#include "information/gamma_amount.hpp"
#include "kernels/random.hpp"
#include "spectra/misfit.hpp"
#include "spectra/options.hpp"
#include "spectra/settings.hpp"

namespace fewsense::spectra {

void check_instrument(const Instrument& instrument, Index n_bins);

/// The whole exposure, in photons or time.
inline double total_of(const Instrument& instrument) {
  return instrument.photons ? *instrument.photons : *instrument.exposure;
}

/// The instrument with another whole exposure, of which a mask's least share stays the same.
inline Instrument with_total(Instrument instrument, double total) {
  instrument.min_exposure *= total / total_of(instrument);
  (instrument.photons ? instrument.photons : instrument.exposure) = total;
  return instrument;
}

inline Index n_detectors(const Instrument& instrument) { return instrument.two_detectors ? 2 : 1; }

inline Index reading_count(const Instrument& instrument, const Measurements& measurements) {
  const bool masked = measurements.kind == Measurements::Kind::masks;
  return measurements.count() * (masked ? n_detectors(instrument) : 1);
}

/// Refuses masks and an instrument, as read from a file, that do not fit their decoder.
void check_masks(const Instrument& instrument, const Measurements& measurements, Index n_readings);

/// Spectra in the instrument's units. Small negative values become zero; large ones are refused.
Matrix scaled_spectra(const Instrument& instrument, const Data& rows, Index first_row_number = 0);

Matrix with_background(const Instrument& instrument, Matrix spectra);

/// readings x bins: the mean counts from a unit of light in each bin. Any `extra_rows` are ones.
Matrix passing_weights(const Instrument& instrument, const Measurements& measurements,
                       Index extra_rows = 0);

/// The mean counts that each spectrum's light adds to each reading: spectra x readings.
Matrix counts_through(const Instrument& instrument, const Measurements& measurements,
                      const Matrix& spectra);

/// The same for the user's rows, which it scales and gives the background.
Matrix light_counts(const Instrument& instrument, const Measurements& measurements,
                    const Data& rows, const Context& context);

/// Each reading's exposure. Empty for the ideal spectrometer.
std::vector<double> reading_exposures(const Instrument& instrument,
                                      const Measurements& measurements);

/// The standard deviation of each reading's count, from the variance of the light that an edge just
/// before each bin misplaces.
std::vector<double> edge_errors(const Instrument& instrument, const Measurements& measurements,
                                std::span<const double> variances);

/// The sum of the values, if there are any, at the places where a mask differs from the one before.
double sum_at_edges(std::span<const std::uint8_t> mask, std::span<const double> values);

/// The mean counts in each reading that no light causes.
std::vector<double> dark_counts(const Instrument& instrument, const Measurements& measurements);

struct GammaPrior {
  double log_weight;
  GammaAmount gamma;
};

/// The gamma shape of the brightness for which a classifier is planned; 0 if it does not vary.
double brightness_shape(const Instrument& instrument);

/// The same for formulas that need a gamma: a shape of 10,000 is as good as a fixed brightness.
inline double finite_brightness_shape(const Instrument& instrument) {
  const double shape = brightness_shape(instrument);
  return shape == 0 ? 1e4 : std::min(shape, 1e4);
}

/// What a classifier believes of a sample's brightness: a mixture, or nothing if it is exactly 1.
std::vector<GammaPrior> brightness_prior(const Instrument& instrument);

/// The same for formulas that need a gamma.
std::vector<GammaPrior> gamma_brightness_prior(const Instrument& instrument);

/// A sample outside it fits no reference.
struct BrightnessRange {
  double least = 1 / settings.samples.brightness_range;
  double most = settings.samples.brightness_range;
};

/// It reaches lower where the stated spread makes dim samples common.
BrightnessRange brightness_range(const Instrument& instrument);

inline double draw_brightness(double shape, Random& random) {
  return shape > 0 ? random.gamma(shape) / shape : 1;
}

}  // namespace fewsense::spectra
