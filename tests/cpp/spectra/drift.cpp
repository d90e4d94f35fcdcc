#include "spectra/drift.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "spectra/instrument.hpp"
#include "spectra/plain_masks.hpp"

namespace fewsense::spectra {
namespace {

constexpr Index n_bins = 60;

/// The light of a Gaussian line in each of the bins, which are 2 wide.
double line_in(Index bin, double centre, double deviation) {
  const auto below = [&](double x) {
    return std::erf((x - centre) / deviation / std::sqrt(2)) / 2;
  };
  return below(2 * double(bin + 1)) - below(2 * double(bin));
}

Instrument drifting() {
  Instrument instrument{.photons = 100, .shift = 0.5, .blur = 2, .tilt = 0.1};
  for (Index bin = 0; bin < n_bins; ++bin) instrument.axis.push_back(2 * double(bin) + 1);
  instrument.fluorescence_level = 0.2;
  return with_defaults(instrument, true);
}

TEST(Drift, MovesAndBroadensALineAsItsFormulaDoes) {
  Matrix line(1, n_bins);
  for (Index bin = 0; bin < n_bins; ++bin) line(0, bin) = line_in(bin, 50, 5);
  const Matrix changes = Drift(drifting(), n_bins).changes(line);
  ASSERT_EQ(changes.rows(), count_drift_effects(drifting()).all);
  for (Index bin = 0; bin < n_bins; ++bin) {
    EXPECT_NEAR(changes(0, bin), (line_in(bin, 51, 5) - line_in(bin, 49, 5)) / 4, 5e-5);
    const double broadened = line_in(bin, 50, std::hypot(5, 4 / 2.355));
    EXPECT_NEAR(changes(1, bin), (broadened - line(0, bin)) / 2, 1e-4);
    EXPECT_NEAR(changes(2, bin), line(0, bin) * 0.1 * ((2 * double(bin) + 1) / 60 - 1), 1e-12);
  }
}

TEST(Drift, CountsAlikeWhetherSpectraOrMasksAreMoved) {
  Random random(Stream(0, "drift"));
  Matrix spectra(5, n_bins);
  for (double& cell : spectra) cell = random.uniform();
  ByteMatrix open(2, n_bins);
  for (std::uint8_t& cell : open) cell = std::uint8_t(random.below(2));
  const Measurements masks = with_equal_shares(open);
  const Drift drift(drifting(), n_bins);
  const Matrix quick = drift.count_changes(drifting(), masks, spectra);
  const Matrix plain = counts_through(drifting(), masks, drift.changes(spectra));
  ASSERT_EQ(quick.size(), plain.size());
  for (Index k = 0; k < plain.size(); ++k) EXPECT_NEAR(quick.data()[k], plain.data()[k], 1e-9);
}

TEST(Drift, IsABenchInstrumentsOnlyOnAKnownAxis) {
  Instrument instrument{.photons = 1, .axis = {800, 850, 900}};
  EXPECT_EQ(count_drift_effects(with_defaults(instrument, true)).all, 0);
  instrument.axis_unit = "nm";
  EXPECT_NEAR(*with_defaults(instrument, true).shift, 1.5 * 850 * 850 / 1e7, 1e-12);
  EXPECT_EQ(*with_defaults(instrument, false).fluorescence_level, 0);
}

}  // namespace
}  // namespace fewsense::spectra
