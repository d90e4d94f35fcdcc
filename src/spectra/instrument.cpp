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

/// readings x bins: the mean counts from a unit of light in each bin. Any `extra_rows` are ones.
Matrix passing_weights(const Instrument& instrument, const Measurements& measurements,
                       Index extra_rows = 0) {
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

BrightnessRange brightness_range(const Instrument& instrument) {
  BrightnessRange range;
  range.least = std::min(range.least, std::pow(1e-7, 1 / finite_brightness_shape(instrument)));
  return range;
}

}  // namespace fewsense::spectra
