#include "fewsense/gaussian_information.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "fewsense/error.hpp"

namespace fewsense {
namespace {

const Matrix two_rows = {{-0.44, 0.1, -0.39, 0.18}, {0.17, 1.01, -0.7, 0.44}};
const Matrix correlated_noise = {{0.5, 0.1}, {0.1, 0.8}};
const GaussianMixture three_gaussians{
    .means = {{0.07, -0.75, 0.45, -0.54}, {-0.14, -1.11, -1.22, 1.34}, {-0.51, 0.29, -0.03, -0.44}},
    .covariances = {Matrix{{0.223, 0.075, -0.163, 0.008},
                           {0.075, 0.419, -0.1, 0.237},
                           {-0.163, -0.1, 0.75, 0.14},
                           {0.008, 0.237, 0.14, 0.358}},
                    Matrix{{0.885, -0.072, -0.27, 0.383},
                           {-0.072, 0.945, 0.124, -0.518},
                           {-0.27, 0.124, 1.225, -0.681},
                           {0.383, -0.518, -0.681, 0.81}},
                    Matrix{{0.833, -0.053, 0.266, -0.144},
                           {-0.053, 0.59, 0.099, 0.325},
                           {0.266, 0.099, 0.725, 0.154},
                           {-0.144, 0.325, 0.154, 0.512}}},
    .weights = {0.5, 0.3, 0.2}};

void expect_gradient(const Matrix& found, const Matrix& expected, double tolerance) {
  ASSERT_EQ(found.size(), expected.size());
  for (Index i = 0; i < found.size(); ++i)
    EXPECT_NEAR(found.data()[i], expected.data()[i], tolerance);
}

// The expected figures come from quadrature and central differences.
TEST(GaussianInformation, MatchesQuadratureForTheSignal) {
  const auto found =
      information(two_rows, three_gaussians, Target::signal, correlated_noise, 400'000);
  EXPECT_NEAR(*found.value, 0.8024036011922462, 4 * *found.standard_error);
  EXPECT_LT(*found.standard_error, 5e-4);
  expect_gradient(found.d_phi,
                  {{-0.34230478, -0.20190365, -0.42176958, 0.28105348},
                   {0.1325409, 0.30640458, -0.31470496, 0.23027006}},
                  0.002);
}

TEST(GaussianInformation, MatchesQuadratureForTheClass) {
  const auto found =
      information(two_rows, three_gaussians, Target::label, correlated_noise, 400'000);
  EXPECT_NEAR(*found.value, 0.18625018973982055, 4 * *found.standard_error);
  expect_gradient(found.d_phi,
                  {{-0.04012191, -0.12032152, -0.1435787, 0.24378724},
                   {-0.02268712, -0.0114701, -0.05572563, 0.07065095}},
                  0.002);
}

TEST(GaussianInformation, IsExactForOneGaussian) {
  const GaussianMixture one{.means = {{5, -1}}, .covariances = {Matrix{{2, 1}, {1, 3}}}};
  const Matrix phi = {{1, 2}};
  for (const double noise : {0.5, 1e-12}) {
    // Φ Σ = (4, 7) and Φ Σ Φᵀ = 18.
    const auto found = information(phi, one, Target::signal, Matrix(1, 1, noise), 10);
    EXPECT_NEAR(*found.value, std::log(1 + 18 / noise) / 2, 1e-12);
    expect_gradient(found.d_phi, {{4 / (18 + noise), 7 / (18 + noise)}}, 1e-12);
  }
  EXPECT_EQ(*information(phi, one, Target::label, Matrix(1, 1, 1), 10).value, 0);
}

TEST(GaussianInformation, IgnoresAComponentOfNoWeight) {
  GaussianMixture source = three_gaussians;
  source.weights = {0, 7, 0};
  const auto found = information(two_rows, source, Target::label, correlated_noise, 1000);
  EXPECT_NEAR(*found.value, 0, 1e-12);
  expect_gradient(found.d_phi, Matrix(2, 4), 1e-12);
}

TEST(GaussianInformation, DoesNotDependOnTheThreads) {
  const auto on = [](int n_threads) {
    return information(two_rows, three_gaussians, Target::label, correlated_noise, 5000,
                       {.n_threads = n_threads})
        .d_phi;
  };
  EXPECT_EQ(on(1), on(8));
}

TEST(GaussianInformation, RefusesWhatIsNoCovariance) {
  for (const Matrix& noise : {Matrix{{1, 2}, {2, 1}}, Matrix{{1, 0.5}, {0, 1}}, Matrix(2, 2),
                              Matrix(1, 1, 1), Matrix(2, 2, NAN)}) {
    EXPECT_THROW(information(two_rows, three_gaussians, Target::label, noise, 10), InvalidInput);
  }
  GaussianMixture source = three_gaussians;
  source.covariances.pop_back();
  EXPECT_THROW(information(two_rows, source, Target::label, correlated_noise, 10), InvalidInput);
}

}  // namespace
}  // namespace fewsense
