#include "spectra/instrument.hpp"

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"

namespace fewsense::spectra {

void check_instrument(const Instrument& instrument, Index n_bins) {
  require(instrument.photons.has_value() != instrument.exposure.has_value(),
          "give exactly one of photons (if the spectra are shapes) and exposure (if they are "
          "calibrated count rates)");
  constexpr double most = 1e15;
  require_between(instrument.photons ? "photons" : "exposure", total_of(instrument), 1e-15, most);
  const Index n_background = std::ssize(instrument.background);
  require(n_background <= 1 || n_background == n_bins, "background has ", n_background,
          " values, but needs one, or one for each of the ", n_bins, " bins");
  for (const double value : instrument.background) require_between("background", value, 0, most);
  require_between("dark", instrument.dark, 0, most);
  require(instrument.leakage >= 0 && instrument.leakage < 1, "leakage is ", instrument.leakage,
          ", but must be at least 0 and less than 1");
  require_between("brightness_cv", instrument.brightness_cv.value_or(0), 0, 2);
  require_between("min_exposure", instrument.min_exposure, 0, most);
  std::vector<bool> excluded(n_bins);
  for (const Index bin : instrument.exclude) {
    require_between("a bin in exclude", double(bin), 0, double(n_bins - 1));
    excluded[bin] = true;
  }
  require(std::ranges::count(excluded, true) < n_bins, "exclude leaves no bin to measure");
}

Matrix scaled_spectra(const Instrument& instrument, const Data& rows, Index first_row_number) {
  Matrix spectra = read_all(rows);
  for (Index row = 0; row < spectra.rows(); ++row) {
    auto spectrum = as_vector(spectra.row(row)).array();
    const Index number = first_row_number + row;
    if (!spectrum.allFinite()) {
      for (Index j = 0; j < spectrum.size(); ++j)
        check_value(spectrum[j], {}, "the data", number, j);
    }
    // Noise about a removed baseline passes; an inverted or standardised spectrum does not.
    const double light = spectrum.max(0.0).sum();
    require(spectrum.minCoeff() >= -0.5 * spectrum.maxCoeff() && spectrum.sum() >= 0.2 * light,
            "Negative values in data: the spectrum in row ", number, " (from 0) falls to ",
            spectrum.minCoeff(), " and rises to ", spectrum.maxCoeff(),
            ", which is more than baseline removal leaves; give intensities");
    require(light < 1e100, "the spectrum in row ", number, " (from 0) sums to ", light,
            ", which is too large");
    spectrum = spectrum.max(0.0) / (instrument.photons && light > 0 ? light : 1);
  }
  return spectra;
}

Matrix with_background(const Instrument& instrument, Matrix spectra) {
  if (instrument.background.size() == 1) as_eigen(spectra).array() += instrument.background[0];
  if (instrument.background.size() > 1) {
    as_eigen(spectra).rowwise() += as_vector(instrument.background).transpose();
  }
  return spectra;
}

Matrix counts_through(const Instrument& instrument, const Measurements& measurements,
                      const Matrix& spectra) {
  if (measurements.kind == Measurements::Kind::all_columns) {
    Matrix counts = spectra;
    as_eigen(counts) *= total_of(instrument);
    for (const Index bin : instrument.exclude) as_eigen(counts).col(bin).setZero();
    return counts;
  }
  const Index n_masks = measurements.masks.rows();
  Matrix weights(n_masks * n_detectors(instrument), spectra.cols());
  for (Index reading = 0; reading < weights.rows(); ++reading) {
    const Index mask = reading % n_masks;
    const double exposure = total_of(instrument) * measurements.shares[mask];
    for (Index bin = 0; bin < weights.cols(); ++bin) {
      const bool facing = (measurements.masks(mask, bin) == 1) == (reading < n_masks);
      weights(reading, bin) = exposure * (facing ? 1 : instrument.leakage);
    }
  }
  Matrix counts(spectra.rows(), weights.rows());
  multiply(spectra, transpose(weights), counts.view());
  return counts;
}

Matrix light_counts(const Instrument& instrument, const Measurements& measurements,
                    const Data& rows, const Context& context) {
  require(rows.cols() == measurements.n_columns, "the spectra have ", rows.cols(),
          " bins, but the design was made for ", measurements.n_columns);
  const std::vector<Index> numbers = index_range(rows.rows());
  Matrix counts(rows.rows(), reading_count(instrument, measurements));
  parallel_blocks(context, rows.rows(), 64, [&](Index begin, Index end) {
    const Data block = rows.select_rows(std::span(numbers).subspan(begin, end - begin));
    const Matrix light = with_background(instrument, scaled_spectra(instrument, block, begin));
    std::ranges::copy(counts_through(instrument, measurements, light), &counts(begin, 0));
  });
  return counts;
}

void check_masks(const Instrument& instrument, const Measurements& measurements, Index n_readings) {
  require((measurements.kind == Measurements::Kind::masks ||
           measurements.kind == Measurements::Kind::all_columns) &&
              !measurements.shares.empty(),
          "a spectral design needs masks and their shares");
  require(n_readings == reading_count(instrument, measurements),
          "the decoder's readings do not match the masks");
  check_instrument(instrument, measurements.n_columns);
}

std::vector<double> dark_counts(const Instrument& instrument, const Measurements& measurements) {
  if (measurements.kind == Measurements::Kind::all_columns) {
    return std::vector<double>(measurements.n_columns);
  }
  std::vector<double> counts;
  for (Index detector = 0; detector < n_detectors(instrument); ++detector) {
    for (const double share : measurements.shares) {
      counts.push_back(total_of(instrument) * share * instrument.dark);
    }
  }
  return counts;
}

double brightness_shape(const Instrument& instrument) {
  if (!instrument.brightness_cv) return 10;
  return *instrument.brightness_cv < 1e-4 ? 0 : std::pow(*instrument.brightness_cv, -2);
}

std::vector<GammaPrior> brightness_prior(const Instrument& instrument) {
  const double shape = brightness_shape(instrument);
  if (shape == 0) return {};
  if (instrument.brightness_cv) return {{0, {shape, shape}}};
  // The broad part leaves the ratios to decide when a sample is far from the planned brightness.
  return {{std::log(0.95), {shape, shape}}, {std::log(0.05), {1, 1.0 / 3}}};
}

}  // namespace fewsense::spectra
