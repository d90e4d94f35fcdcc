#include "spectra/losses.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "kernels/random.hpp"

namespace fewsense::spectra {
namespace {

Matrix uniform_table(Index rows, Index cols, double most) {
  Matrix table(rows, cols);
  Random random(Stream(rows, "table"));
  for (double& cell : table) cell = most * random.uniform();
  return table;
}

void expect_gradient_of(const MaskProblem& problem) {
  Matrix counts = uniform_table(6, problem.light.rows(), 20);
  Matrix gradient(counts.rows(), counts.cols());
  problem.loss(counts, &gradient);
  constexpr double step = 1e-4;
  for (Index k = 0; k < counts.size(); ++k) {
    counts.data()[k] += step;
    const double above = problem.loss(counts, nullptr);
    counts.data()[k] -= 2 * step;
    const double below = problem.loss(counts, nullptr);
    counts.data()[k] += step;
    EXPECT_NEAR(gradient.data()[k], (above - below) / (2 * step), 1e-5) << "cell " << k;
  }
}

TEST(SpectralLosses, GradientsAgreeWithDifferences) {
  const Matrix light = uniform_table(4, 9, 1);
  expect_gradient_of(overlap_problem({light, {0, 0, 1, 2}}, {}, {.photons = 50}, 6));
  expect_gradient_of(overlap_problem({light, {0, 1, 2, 3}}, uniform_table(3, 9, 1),
                                     {.photons = 50, .brightness_cv = 0.5}, 6));
  expect_gradient_of(variance_problem(light, {.n_wanted = 2, .n_components = 3}, {.photons = 50}));
  expect_gradient_of(variance_problem(
      uniform_table(8, 9, 1),
      {.n_wanted = 1, .n_components = 2, .n_effects = 2, .n_contaminants = 3, .spread = 0.1},
      {.photons = 50}));
}

TEST(SpectralLosses, TheOverlapIsTheSumOverAllCounts) {
  constexpr double shape = 4;
  const Matrix means{{3, 1}, {0.5, 6}};
  const auto log_probability = [&](Index k, double first, double second) {
    const double n = first + second;
    return std::lgamma(shape + n) - std::lgamma(shape) - std::lgamma(first + 1) -
           std::lgamma(second + 1) + shape * std::log(shape) + first * std::log(means(0, k)) +
           second * std::log(means(1, k)) -
           (shape + n) * std::log(shape + means(0, k) + means(1, k));
  };
  double overlap = 0;
  for (int first = 0; first < 90; ++first) {
    for (int second = 0; second < 90; ++second) {
      overlap +=
          std::exp((log_probability(0, first, second) + log_probability(1, first, second)) / 2);
    }
  }
  const MaskProblem problem =
      overlap_problem({means, {0, 1}}, {}, {.photons = 1, .brightness_cv = 0.5}, 2);
  EXPECT_NEAR(problem.loss(means, nullptr), std::log(overlap), 1e-9);
}

}  // namespace
}  // namespace fewsense::spectra
