#include "spectra/instrument.hpp"

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "design/measure.hpp"

namespace fewsense::spectra {
namespace {

constexpr double most_light = 1e100;

/// `light_counts` in one pass over the rows, or nothing if a cell must be clipped or refused.
std::optional<Matrix> counts_of_clean_rows(const Instrument& instrument,
                                           const Measurements& measurements, const Data& rows,
                                           const Context& context) {
  const Matrix weights = passing_weights(instrument, measurements, 1);
  const Index n_readings = weights.rows() - 1;
  const std::optional<Matrix> found =
      sums_if_all_obey(rows, weights, {.non_negative = true}, context);
  if (!found) return {};
  const Matrix& sums = *found;
  std::vector<double> background(weights.rows());
  if (!instrument.background.empty()) {
    multiply(with_background(instrument, Matrix(1, rows.cols())), transpose(weights),
             {background.data(), 1, weights.rows()});
  }
  Matrix counts = Matrix::unset(rows.rows(), n_readings);
  for (Index row = 0; row < rows.rows(); ++row) {
    const double light = sums(row, n_readings);
    if (light >= most_light || (light > 0 && light < 1 / most_light)) return {};
    const double scale = instrument.photons && light > 0 ? 1 / light : 1;
    for (Index i = 0; i < n_readings; ++i) counts(row, i) = scale * sums(row, i) + background[i];
  }
  return counts;
}

void check_drift(const Instrument& instrument, Index n_bins) {
  const std::vector<double>& axis = instrument.axis;
  require(axis.empty() || std::ssize(axis) == n_bins, "axis has ", axis.size(),
          " values, but the spectra have ", n_bins, " bins");
  for (std::size_t j = 1; j < axis.size(); ++j) {
    const double step = (axis[j] - axis[j - 1]) * (axis[0] < axis[1] ? 1 : -1);
    require(step > 0 && std::isfinite(step),
            "axis must rise or fall throughout, but repeats or turns at ", axis[j]);
  }
  // Beyond this a change is far from linear, and the masks would measure another spectrum.
  const double most = (axis.size() < 2 ? double(n_bins) : std::abs(axis.back() - axis[0])) / 4;
  require_between("shift", instrument.shift.value_or(0), 0, HUGE_VAL);
  require_between("blur", instrument.blur.value_or(0), 0, HUGE_VAL);
  require(std::max(instrument.shift, instrument.blur).value_or(0) <= most,
          "shift and blur may be at most ", most, ", a quarter of the axis");
  require_between("tilt", instrument.tilt.value_or(0), 0, 1);
  require_between("dead_time", instrument.dead_time.value_or(0), 0, total_of(instrument));
  require_between("fluorescence", double(instrument.fluorescence.value_or(0)), 0, 10);
  require_between("fluorescence_level", instrument.fluorescence_level.value_or(0), 0, 1000);
}

}  // namespace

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
  check_drift(instrument, n_bins);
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
    require(light < most_light, "the spectrum in row ", number, " (from 0) sums to ", light,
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

Matrix passing_weights(const Instrument& instrument, const Measurements& measurements,
                       Index extra_rows) {
  const Index n_masks = measurements.masks.rows();
  const Index n_readings = reading_count(instrument, measurements);
  Matrix weights(n_readings + extra_rows, measurements.n_columns, 1);
  for (Index reading = 0; reading < n_readings; ++reading) {
    const Index mask = reading % n_masks;
    const double exposure = total_of(instrument) * measurements.shares[mask];
    std::array closed_and_open{exposure * instrument.leakage, exposure};
    if (reading >= n_masks) std::ranges::reverse(closed_and_open);
    std::ranges::transform(measurements.masks.row(mask), &weights(reading, 0),
                           [&](std::uint8_t cell) { return closed_and_open[int(cell == 1)]; });
  }
  return weights;
}

Matrix counts_through(const Instrument& instrument, const Measurements& measurements,
                      const Matrix& spectra) {
  if (measurements.kind == Measurements::Kind::all_columns) {
    Matrix counts = spectra;
    as_eigen(counts) *= total_of(instrument);
    for (const Index bin : instrument.exclude) as_eigen(counts).col(bin).setZero();
    return counts;
  }
  const Matrix weights = passing_weights(instrument, measurements);
  Matrix counts(spectra.rows(), weights.rows());
  multiply(spectra, transpose(weights), counts.view());
  return counts;
}

Matrix light_counts(const Instrument& instrument, const Measurements& measurements,
                    const Data& rows, const Context& context) {
  require(rows.cols() == measurements.n_columns, "the spectra have ", rows.cols(),
          " bins, but the design was made for ", measurements.n_columns);
  if (measurements.kind == Measurements::Kind::masks) {
    if (auto counts = counts_of_clean_rows(instrument, measurements, rows, context)) {
      return *std::move(counts);
    }
  }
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

std::vector<double> reading_exposures(const Instrument& instrument,
                                      const Measurements& measurements) {
  std::vector<double> exposures;
  if (measurements.kind == Measurements::Kind::all_columns) return exposures;
  for (Index detector = 0; detector < n_detectors(instrument); ++detector) {
    for (const double share : measurements.shares)
      exposures.push_back(total_of(instrument) * share);
  }
  return exposures;
}

std::vector<double> edge_errors(const Instrument& instrument, const Measurements& measurements,
                                std::span<const double> variances) {
  const Index n_bins = std::ssize(variances);
  const std::vector<double> exposures = reading_exposures(instrument, measurements);
  std::vector<double> errors(reading_count(instrument, measurements));
  for (Index i = 0; n_bins > 0 && i < std::ssize(errors); ++i) {
    if (exposures.empty()) {
      errors[i] = total_of(instrument) * std::sqrt(variances[i] + variances[(i + 1) % n_bins]);
      continue;
    }
    const double variance =
        sum_at_edges(measurements.masks.row(i % measurements.masks.rows()), variances);
    errors[i] = exposures[i] * (1 - instrument.leakage) * std::sqrt(variance);
  }
  return errors;
}

double sum_at_edges(std::span<const std::uint8_t> mask, std::span<const double> values) {
  double sum = 0;
  for (std::size_t j = 1; j < values.size(); ++j) sum += double(mask[j] ^ mask[j - 1]) * values[j];
  return sum;
}

std::vector<double> dark_counts(const Instrument& instrument, const Measurements& measurements) {
  std::vector<double> counts = reading_exposures(instrument, measurements);
  as_vector(counts) *= instrument.dark;
  counts.resize(reading_count(instrument, measurements));
  return counts;
}

double brightness_shape(const Instrument& instrument) {
  if (!instrument.brightness_cv) return settings.samples.brightness_shape;
  return *instrument.brightness_cv < 1e-4 ? 0 : std::pow(*instrument.brightness_cv, -2);
}

std::vector<GammaPrior> brightness_prior(const Instrument& instrument) {
  const double shape = brightness_shape(instrument);
  if (shape == 0) return {};
  if (instrument.brightness_cv) return {{0, {shape, shape}}};
  // The broad part leaves the ratios to decide when a sample is far from the planned brightness.
  const double odd = settings.samples.odd_brightness_share;
  return {{std::log(1 - odd), {shape, shape}}, {std::log(odd), {1, 1.0 / 3}}};
}

std::vector<GammaPrior> gamma_brightness_prior(const Instrument& instrument) {
  const double shape = finite_brightness_shape(instrument);
  return brightness_shape(instrument) > 0 ? brightness_prior(instrument)
                                          : std::vector<GammaPrior>{{0, {shape, shape}}};
}

BrightnessRange brightness_range(const Instrument& instrument) {
  BrightnessRange range;
  range.least = std::min(range.least, std::pow(1e-7, 1 / finite_brightness_shape(instrument)));
  return range;
}

}  // namespace fewsense::spectra
