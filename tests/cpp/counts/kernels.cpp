#include <algorithm>
#include <cmath>
#include <map>

#include "information/device_gradient.hpp"
#include "information/response_gradient.hpp"
#include "on_each_device.hpp"

namespace fewsense {
namespace {

INSTANTIATE_TEST_SUITE_P(, OnEachDevice, testing::Values(Device::cpu, Device::cuda),
                         [](const auto& test) {
                           return test.param == Device::cpu ? "cpu" : "cuda";
                         });

constexpr Index n_draws = 4096;
constexpr Index draw_width = 19;

/// The greatest gap between the cells' distribution function and a true one.
template <class Distribution>
double greatest_gap(const FloatMatrix& cells, Distribution below_or_at) {
  std::map<float, double> shares;
  for (const float cell : cells) shares[cell] += 1 / double(cells.size());
  double seen = 0;
  double gap = 0;
  for (const auto& [value, share] : shares) {
    seen += share;
    gap = std::max(gap, std::abs(seen - below_or_at(value)));
  }
  return gap;
}

// Kolmogorov's bound at a level of 0.001.
const double allowed_gap = 1.95 / std::sqrt(double(n_draws * draw_width));

// The extents leave every kind of remainder from the CPU's tiles.
TEST_P(OnEachDevice, ProductsOfAnyShapeAreSumsOfProducts) {
  Random random(Stream(1, "test"));
  const auto whole_numbers = [&](Index rows, Index cols, bool transposed) {
    FloatMatrix cells(transposed ? cols : rows, transposed ? rows : cols);
    for (float& cell : cells) cell = float(random.below(9) - 4);
    return cells;
  };
  for (int trial = 0; trial < 200; ++trial) {
    const Index rows = 1 + random.below(20);
    const Index inner = 1 + random.below(20);
    const Index cols = 1 + random.below(140);
    const bool turn_a = trial % 2 == 0;
    const bool turn_b = trial % 4 < 2;
    const float keep = trial % 8 < 4 ? 0 : 3;
    const FloatMatrix a = whole_numbers(rows, inner, turn_a);
    const FloatMatrix b = whole_numbers(inner, cols, turn_b);
    const Array<float> left(*backend, a);
    const Array<float> right(*backend, b);
    const Array<float> out(*backend, FloatMatrix(rows, cols, keep == 0 ? NAN : 1));
    backend->multiply({left.view(), turn_a}, {right.view(), turn_b}, out.view(), 2, keep);
    FloatMatrix expected(rows, cols, keep);
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < cols; ++j) {
        for (Index k = 0; k < inner; ++k)
          expected(i, j) += 2 * (turn_a ? a(k, i) : a(i, k)) * (turn_b ? b(j, k) : b(k, j));
      }
    }
    ASSERT_TRUE(std::ranges::equal(out.download(), expected)) << "trial " << trial;
  }
}

TEST_P(OnEachDevice, PoissonDrawsFollowTheirDistribution) {
  for (const float rate : {0.05F, 3.0F, 63.0F, 65.0F, 900.0F}) {
    const Array<float> cells(*backend, FloatMatrix(n_draws, draw_width, rate));
    backend->run(SamplePoisson{n_draws, draw_width, Stream(1, "test"), cells.data(), nullptr,
                               nullptr, cells.data()});
    const auto distribution = [&](double count) {
      double sum = 0;
      for (int k = 0; k <= count; ++k)
        sum += std::exp(k * std::log(rate) - rate - std::lgamma(k + 1));
      return sum;
    };
    EXPECT_LT(greatest_gap(cells.download(), distribution), allowed_gap) << rate;
  }
}

TEST_P(OnEachDevice, GammaDrawsFollowTheirDistribution) {
  const Array<float> cells(*backend, n_draws, draw_width);
  backend->run(SampleGamma{n_draws, draw_width, Stream(2, "test"), 0.5F, 2, cells.data()});
  EXPECT_LT(greatest_gap(cells.download(), [](double x) { return std::erf(std::sqrt(2 * x)); }),
            allowed_gap);
  backend->run(SampleGamma{n_draws, draw_width, Stream(3, "test"), 2, 1, cells.data()});
  EXPECT_LT(greatest_gap(cells.download(), [](double x) { return 1 - (1 + x) * std::exp(-x); }),
            allowed_gap);
}

TEST_P(OnEachDevice, ThinningIsBinomial) {
  const Index n = n_draws * draw_width;
  for (const int trials : {1, 8, 21}) {
    const Array<float> cells(*backend, FloatMatrix(1, n, float(trials)));
    const Array<std::uint16_t> samples(*backend, 1, n);
    backend->run(ThinCounts{
        n, {Stream(4, "test"), 0.25F, 0.25F}, samples.data(), cells.data(), cells.data()});
    const auto distribution = [&](double kept) {
      double sum = 0;
      double mass = std::pow(0.75, trials);
      for (int k = 0; k <= kept; ++k, mass *= (trials - k + 1) / (3.0 * k)) sum += mass;
      return sum;
    };
    EXPECT_LT(greatest_gap(cells.download(), distribution), allowed_gap) << trials;
  }
}

TEST_P(OnEachDevice, ThinningManyCountsKeepsTheMeanAndVariance) {
  const Index n = n_draws * draw_width;
  const Array<float> cells(*backend, FloatMatrix(1, n, 400));
  const Array<std::uint16_t> samples(*backend, 1, n);
  backend->run(
      ThinCounts{n, {Stream(8, "test"), 0.25F, 0.25F}, samples.data(), cells.data(), cells.data()});
  double mean = 0;
  double variance = 0;
  for (const float kept : cells.download()) {
    mean += kept / double(n);
    variance += (kept - 100) * (kept - 100) / double(n);
  }
  EXPECT_NEAR(mean, 100, 0.1);
  EXPECT_NEAR(variance, 75, 1.5);
}

double digamma_by_differences(double x) {
  return (std::lgamma(x * (1 + 1e-6)) - std::lgamma(x * (1 - 1e-6))) / (2e-6 * x);
}

std::vector<double> plain_posterior(std::span<const float> counts, const FloatMatrix& response,
                                    std::span<const float> scales, double dark, AmountModel model) {
  std::vector<double> weights(response.rows(), model.shape / model.rate);
  for (int left = model.iterations; left > 0; --left) {
    std::vector<double> alpha(response.rows(), model.shape);
    for (Index i = 0; i < response.cols(); ++i) {
      double rate = dark;
      for (Index t = 0; t < response.rows(); ++t) rate += weights[t] * response(t, i);
      for (Index t = 0; t < response.rows(); ++t)
        alpha[t] += counts[i] * weights[t] * response(t, i) / rate;
    }
    for (Index t = 0; t < response.rows(); ++t) {
      const bool geometric = model.geometric && left > 1;
      weights[t] = scales[t] * (geometric ? std::exp(digamma_by_differences(alpha[t])) : alpha[t]);
    }
  }
  return weights;
}

TEST_P(OnEachDevice, FusedPosteriorMatchesThePlainUpdates) {
  constexpr Index n_samples = 70;
  Random random(Stream(5, "test"));
  for (const auto& [n_topics, n_masks] : {std::pair<Index, Index>{1, 1},
                                          {7, 33},
                                          {30, 5},
                                          {64, 16},
                                          {77, 9},
                                          {100, 21},
                                          {128, 3},
                                          {150, 17}}) {
    FloatMatrix response(n_topics, n_masks);
    FloatMatrix counts(n_samples, n_masks);
    for (float& cell : response) cell = random.gamma(0.5F);
    for (float& cell : counts) cell = random.poisson(40 * random.uniform<float>());
    const Array<float> on_response(*backend, response);
    const Array<float> on_counts(*backend, counts);
    const Array<float> dark(*backend, FloatMatrix(1, n_masks, 0.3F));
    const Array<float> scales(*backend, 1, n_topics);
    const Array<float> amounts(*backend, n_samples, n_topics);
    const AmountModel model{0.6F, 0.2F, 6, n_masks % 3 == 0};
    backend->run(TopicScales{n_topics, n_masks, model.rate, on_response.data(), scales.data()});
    backend->solve({n_masks, n_topics, on_counts.view(), on_response.view(), dark.data(),
                    scales.data(), model.shape, model.rate, model.iterations, model.geometric,
                    amounts.view()});
    const FloatMatrix found = amounts.download();
    // Tensor cores keep 11 bits.
    const double tolerance = context.device == Device::cpu ? 2e-4 : 1e-2;
    for (const Index s : {0, 9, 31, 69}) {
      const auto expected =
          plain_posterior(counts.row(s), response, scales.download().row(0), 0.3, model);
      for (Index t = 0; t < n_topics; ++t) {
        ASSERT_NEAR(found(s, t), expected[t], tolerance * expected[t]) << n_topics << " topics";
      }
    }
  }
}

TEST_P(OnEachDevice, ClassGradientMatchesTheOneInDoublePrecision) {
  const Matrix response{{0.9, 0.1, 0.5}, {0.3, 0.6, 0.5}, {0.2, 0.2, 0.1}};
  const std::vector weights{0.5, 0.3, 0.2};
  const Matrix expected = gamma_classes_gradient({response, weights, std::vector(3, 0.0)}, {2, 0.5},
                                                 Target::label, 200'000, Stream(6, "test"), {})
                              .d_response;
  const Array<float> gradient(*backend, 3, 16);
  ClassGradient(*backend, weights, 16, 2, 0.5F, 200'000)
      .estimate({*backend, widened(response, 16)}, Stream(7, "test"), gradient);
  const FloatMatrix found = gradient.download();
  for (Index c = 0; c < 3; ++c) {
    for (Index i = 0; i < 3; ++i) EXPECT_NEAR(found(c, i), expected(c, i), 0.006);
  }
}

}  // namespace
}  // namespace fewsense
