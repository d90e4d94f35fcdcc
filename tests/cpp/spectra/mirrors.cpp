#include "fewsense/mirrors.hpp"

#include <gtest/gtest.h>

#include "fewsense/spectra.hpp"
#include "refusal.hpp"

namespace fewsense {
namespace {

/// Two given masks on four bins, shown for a quarter and three quarters of 2 ms.
Design design_for_mirrors() {
  const Matrix spectra{{4, 3, 2, 1}, {1, 2, 3, 4}};
  return design_spectrum_unmixer({.rows = spectra}, {{.instrument = {.exposure = 0.002},
                                                      .masks = {{1, 0, 0, 1}, {0, 0, 1, 1}},
                                                      .shares = {1, 3}}});
}

TEST(Mirrors, PairsAreFittedByLeastSquares) {
  // Fourth differences are orthogonal to every cubic, so the fit must ignore them.
  const std::vector<double> exact = mirror_positions(std::vector{900.0, -2.0, 1e-4, 1e-8}, 1000);
  EXPECT_NEAR(exact[100], 701.01, 1e-9);
  Matrix pairs(5, 2);
  const std::vector<double> errors{1, -4, 6, -4, 1};
  for (Index i = 0; i < 5; ++i) {
    pairs(i, 0) = 200 * double(i);
    pairs(i, 1) = exact[200 * i] + errors[i];
  }
  const std::vector<double> fitted = fit_mirror_positions(pairs, 1000);
  for (const Index column : {0, 333, 999}) EXPECT_NEAR(fitted[column], exact[column], 1e-8);
  EXPECT_EQ(fit_mirror_positions({{0, 5}, {2, 9}}, 4).size(), 4);
  EXPECT_THROW(fit_mirror_positions({{3, 5}, {3, 9}}, 4), InvalidInput);
}

TEST(Mirrors, PatternsFollowAFallingCalibration) {
  const std::vector<double> axis{10, 20, 30, 40};
  const auto shown =
      mirror_patterns(design_for_mirrors(), axis, mirror_positions(std::vector{47.5, -5.0}, 9));
  EXPECT_EQ(shown.patterns, ByteMatrix({{0, 1, 1, 0, 0, 0, 0, 1, 1}, {0, 1, 1, 1, 1, 0, 0, 0, 0}}));
  EXPECT_TRUE(shown.warnings.empty());
  EXPECT_TRUE(refusal_of([&] {
                mirror_patterns(design_for_mirrors(), axis, std::vector{10.0, 20.0, 30.0});
              }).starts_with("the masks open bins between 40 and 40"));
}

TEST(Mirrors, ExposuresAreWholeMicrosecondsWithinTheArraysLimits) {
  const Design design = design_for_mirrors();
  EXPECT_EQ(mirror_exposures(design), (std::vector<std::int64_t>{500, 1500}));
  EXPECT_EQ(mirror_exposures(design, {.seconds = 1e-3}), (std::vector<std::int64_t>{250, 750}));
  EXPECT_THROW(mirror_exposures(design, {.shortest = 501}), InvalidInput);
  EXPECT_THROW(mirror_exposures(design, {.longest = 1499}), InvalidInput);
}

TEST(Mirrors, ACascadesStepsMustFit) {
  const Matrix spectra{{4, 3, 2, 1}, {1, 2, 3, 4}};
  const Design cascade = design_spectrum_cascade({.rows = spectra, .labels = {0, 1}},
                                                 {.n_masks = 2, .instrument = {.exposure = 5}}, {});
  EXPECT_TRUE(mirror_exposures(cascade).empty());
  EXPECT_EQ(mirror_unit_time(cascade, {.seconds = 1}), 2e5);
  EXPECT_THROW(mirror_exposures(cascade, {.shortest = 44}), InvalidInput);
  EXPECT_THROW(mirror_exposures(cascade, {.longest = 1000}), InvalidInput);
  EXPECT_THROW(mirror_exposures(cascade, {.capacity = 1}), InvalidInput);
}

}  // namespace
}  // namespace fewsense
