#include "spectra/drift.hpp"

#include <bit>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "spectra/instrument.hpp"

namespace fewsense::spectra {
namespace {

/// The axis's units in one wavenumber, or 0 if that is not known.
double units_per_wavenumber(const Instrument& instrument) {
  if (instrument.axis.empty()) return 0;
  if (instrument.axis_unit == "1/cm") return 1;
  const double middle = instrument.axis[instrument.axis.size() / 2];
  return instrument.axis_unit == "nm" ? middle * middle * 1e-7 : 0;
}

/// Rising, whichever way the axis runs: every effect is as likely in either direction.
std::vector<double> bin_edges(std::span<const double> axis, Index n_bins) {
  std::vector<double> edges(n_bins + 1);
  for (Index j = 0; j < n_bins; ++j) {
    const Index before = std::max<Index>(j - 1, 0);
    const Index after = std::min(j + 1, n_bins - 1);
    const double width = axis.size() < 2 ? 1 : std::abs(axis[after] - axis[before]);
    edges[j + 1] = edges[j] + width / (axis.size() < 2 ? 1 : double(after - before));
  }
  return edges;
}

}  // namespace

Instrument with_defaults(Instrument instrument, bool expects_fluorescence) {
  const auto& bench = settings.bench;
  const double wavenumber = units_per_wavenumber(instrument);
  const bool is_bench = wavenumber > 0;
  const double most = is_bench ? std::abs(instrument.axis.back() - instrument.axis[0]) / 4 : 0;
  instrument.shift = instrument.shift.value_or(std::min(most, bench.shift * wavenumber));
  instrument.blur = instrument.blur.value_or(std::min(most, bench.blur * wavenumber));
  instrument.tilt = instrument.tilt.value_or(is_bench ? bench.tilt : 0);
  if (!is_bench || instrument.photons) instrument.dead_time = instrument.dead_time.value_or(0);
  const bool glows = expects_fluorescence && (is_bench || instrument.fluorescence);
  instrument.fluorescence_level =
      instrument.fluorescence_level.value_or(glows ? bench.fluorescence_level : 0);
  instrument.fluorescence = instrument.fluorescence.value_or(bench.fluorescence_degree);
  return instrument;
}

DriftEffects count_drift_effects(const Instrument& instrument) {
  const Index optical =
      2 * Index(instrument.shift > 0) + Index(instrument.blur > 0) + Index(instrument.tilt > 0);
  const Index n_baselines = instrument.fluorescence.value_or(0) + 1;
  return {optical, optical + (instrument.fluorescence_level > 0 ? n_baselines : 0)};
}

Matrix baseline_shapes(Index degree, Index n_bins) {
  Matrix shapes(degree + 1, n_bins);
  for (Index k = 0; k <= degree; ++k) {
    for (Index bin = 0; bin < n_bins; ++bin) {
      const double x = (double(bin) + 0.5) / double(n_bins);
      shapes(k, bin) = std::pow(x, double(k)) * std::pow(1 - x, double(degree - k));
    }
    as_vector(shapes.row(k)) /= as_vector(shapes.row(k)).sum();
  }
  return shapes;
}

// When the spectrum moves, the light between an edge and the place that moves onto it crosses that
// edge. The cumulative spectrum at that place is the cubic through the four nearest edges.
void Drift::add_move(std::span<const double> edges, double distance, double bend, double weight,
                     Taps& taps) {
  const Index n_bins = std::ssize(edges) - 1;
  const Index n_nodes = std::min<Index>(4, n_bins + 1);
  for (Index edge = 1; edge < n_bins; ++edge) {
    const double side = 2 * edges[edge] / edges.back() - 1;
    const double place = std::clamp(edges[edge] - distance - bend * side, 0.0, edges.back());
    const Index above = std::ranges::upper_bound(edges, place) - edges.begin();
    const Index first = std::clamp<Index>(above - 2, 0, n_bins + 1 - n_nodes);
    const Index low = std::min(first, edge);
    std::vector<double> crossing(std::max(first + n_nodes - 1, edge) - low);
    for (Index node = first; node < first + n_nodes; ++node) {
      double lagrange = node < edge ? weight : -weight;
      for (Index other = first; other < first + n_nodes; ++other) {
        if (other != node) lagrange *= (place - edges[other]) / (edges[node] - edges[other]);
      }
      for (Index bin = std::min(node, edge); bin < std::max(node, edge); ++bin) {
        crossing[bin - low] += lagrange;
      }
    }
    for (Index bin = low; bin < low + std::ssize(crossing); ++bin) {
      taps.push_back({std::int32_t(edge), std::int32_t(bin), crossing[bin - low]});
      taps.push_back({std::int32_t(edge - 1), std::int32_t(bin), -crossing[bin - low]});
    }
  }
}

void Drift::merge_taps(Taps& taps) {
  std::ranges::stable_sort(taps, {}, [](const Tap& tap) { return std::pair(tap.to, tap.from); });
  Taps merged;
  for (const Tap& tap : taps) {
    if (!merged.empty() && merged.back().to == tap.to && merged.back().from == tap.from) {
      merged.back().weight += tap.weight;
    } else {
      merged.push_back(tap);
    }
  }
  taps = std::move(merged);
}

// Each effect is half the change at two standard deviations, where a tangent would be furthest out.
Drift::Drift(const Instrument& instrument, Index n_bins, double scale)
    : edges_(bin_edges(instrument.axis, n_bins)),
      shift_(instrument.shift.value_or(0)),
      scale_(scale) {
  const std::vector<double>& edges = edges_;
  const auto add_shift = [&](double distance, double bend) {
    Taps& taps = optics_.emplace_back();
    for (const double sign : {-1.0, 1.0}) {
      add_move(edges, 2 * sign * distance, 2 * sign * bend, sign / 4, taps);
    }
  };
  if (shift_ > 0) add_shift(shift_, 0);
  if (const double blur = instrument.blur.value_or(0); blur > 0) {
    constexpr double width_per_deviation = 2.355;
    Taps& taps = optics_.emplace_back();
    // Gauss-Hermite quadrature of five points, of which the middle one moves nothing.
    for (const auto& [node, weight] : {std::pair{1.355626, 0.222076}, {2.856970, 0.011257}}) {
      for (const double sign : {-1.0, 1.0}) {
        add_move(edges, sign * node * 2 * blur / width_per_deviation, 0, weight / 2, taps);
      }
    }
  }
  if (const double tilt = instrument.tilt.value_or(0); tilt > 0) {
    Taps& taps = optics_.emplace_back();
    for (std::int32_t bin = 0; bin < n_bins; ++bin) {
      taps.push_back({bin, bin, tilt * ((edges[bin] + edges[bin + 1]) / edges.back() - 1)});
    }
  }
  if (shift_ > 0) add_shift(0, settings.drift.stretch * shift_);
  for (Taps& taps : optics_) {
    merge_taps(taps);
    for (Tap& tap : taps) tap.weight *= scale;
  }

  if (const double level = instrument.fluorescence_level.value_or(0); level > 0) {
    baselines_ = baseline_shapes(instrument.fluorescence.value_or(0), n_bins);
    as_eigen(baselines_) *= settings.drift.baseline_variation * level / double(baselines_.rows());
  }
}

// Where a spectrum is smooth, the effects of the optics already say what an edge misplaces. So the
// density at an edge counts only as far as it varies nearby.
std::vector<double> Drift::edge_variances(const Matrix& spectra) const {
  if (shift_ == 0) return {};
  const Index n_bins = spectra.cols();
  const Eigen::ArrayXd widths = as_vector(edges_).tail(n_bins) - as_vector(edges_).head(n_bins);
  const double jitter = settings.drift.edge_jitter * shift_ * scale_;
  std::vector<double> variances(n_bins);
  for (Index row = 0; row < spectra.rows(); ++row) {
    const Eigen::ArrayXd density = as_vector(spectra.row(row)).array() / widths;
    for (Index bin = 1; bin < n_bins; ++bin) {
      const auto reach = std::clamp<Index>(std::lround(3 * shift_ / widths[bin]), 2, 16);
      const Index first = std::max<Index>(0, bin - reach);
      const auto nearby = density.segment(first, std::min(n_bins, bin + reach) - first);
      const double doubt = std::min(std::abs(density[bin - 1] + density[bin]) / 2,
                                    nearby.maxCoeff() - nearby.minCoeff());
      variances[bin] += std::pow(jitter * doubt, 2) / double(spectra.rows());
    }
  }
  return variances;
}

std::vector<double> Drift::spreads(const Instrument& instrument, const Measurements& measurements,
                                   const Matrix& spectra) const {
  if (n_effects() == 0) return {};
  std::vector<double> spreads(reading_count(instrument, measurements),
                              scale_ * settings.drift.spread);
  const std::vector<double> variances = edge_variances(spectra);
  if (variances.empty()) return spreads;
  const Matrix counts =
      counts_through(instrument, measurements, with_background(instrument, with_baseline(spectra)));
  const std::vector<double> errors = edge_errors(instrument, measurements, variances);
  for (Index i = 0; i < counts.cols(); ++i) {
    const double level = as_eigen(counts).col(i).norm() / std::sqrt(double(counts.rows()));
    spreads[i] = std::min(1.0, std::hypot(spreads[i], errors[i] / (level + least_count)));
  }
  return spreads;
}

Matrix Drift::with_baseline(Matrix spectra) const {
  if (baselines_.empty()) return spectra;
  const Eigen::RowVectorXd mean =
      as_eigen(baselines_).colwise().sum() / settings.drift.baseline_variation;
  for (Index row = 0; row < spectra.rows(); ++row) {
    as_eigen(spectra).row(row) += as_vector(spectra.row(row)).sum() * mean;
  }
  return spectra;
}

Matrix Drift::changes(const Matrix& spectra) const {
  Matrix all(spectra.rows() * n_effects(), spectra.cols());
  for (Index row = 0, out = 0; row < spectra.rows(); ++row) {
    for (const Taps& taps : optics_) {
      for (const auto [to, from, weight] : taps) all(out, to) += weight * spectra(row, from);
      ++out;
    }
    for (Index k = 0; k < baselines_.rows(); ++k) {
      as_vector(all.row(out++)) = as_vector(spectra.row(row)).sum() * as_vector(baselines_.row(k));
    }
  }
  return all;
}

Matrix Drift::count_changes(const Instrument& instrument, const Measurements& measurements,
                            const Matrix& spectra) const {
  if (n_effects() == 0) return {};
  const Index n_readings = reading_count(instrument, measurements);
  if (measurements.kind != Measurements::Kind::masks || spectra.rows() <= n_readings) {
    return counts_through(instrument, measurements, changes(spectra));
  }
  // For many spectra it is quicker to move the masks.
  const Matrix passing = passing_weights(instrument, measurements);
  Matrix moved(n_effects() * n_readings, spectra.cols());
  for (Index reading = 0; reading < n_readings; ++reading) {
    Index out = reading;
    for (const Taps& taps : optics_) {
      for (const auto [to, from, weight] : taps) moved(out, from) += weight * passing(reading, to);
      out += n_readings;
    }
    for (Index k = 0; k < baselines_.rows(); ++k, out += n_readings) {
      as_vector(moved.row(out))
          .setConstant(as_vector(passing.row(reading)).dot(as_vector(baselines_.row(k))));
    }
  }
  Matrix all(spectra.rows() * n_effects(), n_readings);
  multiply(spectra, transpose(moved), {all.data(), spectra.rows(), moved.rows()});
  return all;
}

Labelled Drift::copies(const Labelled& spectra, Index n_copies) const {
  if (n_effects() == 0) return spectra;
  std::vector<Index> sources;
  std::vector<unsigned> turns;
  for (const std::vector<Index>& rows : rows_of_present_classes(spectra.labels)) {
    for (Index turn = 0; turn < std::max(n_copies, std::ssize(rows)); ++turn) {
      sources.push_back(rows[turn % rows.size()]);
      turns.push_back(unsigned(turn));
    }
  }
  Labelled copies = take_rows(spectra, sources);
  const Matrix moves = changes(copies.rows);
  copies.rows = with_baseline(std::move(copies.rows));
  for (Index row = 0; n_copies > 1 && row < copies.rows.rows(); ++row) {
    auto copy = as_vector(copies.rows.row(row));
    for (Index effect = 0; effect < n_effects(); ++effect) {
      // The columns of a Hadamard matrix, so that four copies vary three effects independently.
      const unsigned column = n_copies < 4 ? 1 : unsigned(effect % 3 + 1);
      copy += (std::popcount(turns[row] & column) % 2 == 0 ? 1 : -1) *
              as_vector(moves.row(row * n_effects() + effect));
    }
    copy = copy.cwiseMax(0);
  }
  return copies;
}

}  // namespace fewsense::spectra
