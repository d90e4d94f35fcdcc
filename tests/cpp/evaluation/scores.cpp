#include "fewsense/scores.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "core/examples.hpp"
#include "evaluation/words.hpp"
#include "fewsense/error.hpp"

namespace fewsense {
namespace {

TEST(Confusion, CountsTrueClassesByRow) {
  const std::vector labels{0, 0, 1, 2, 2};
  const std::vector predicted{0, 1, 1, 0, 0};
  EXPECT_EQ(confusion_matrix(labels, predicted, 3), (Matrix{{1, 1, 0}, {0, 1, 0}, {2, 0, 0}}));
  EXPECT_THROW(confusion_matrix(labels, predicted, 2), InvalidInput);
  EXPECT_THROW(confusion_matrix(labels, std::vector{0}, 3), InvalidInput);
}

TEST(PredictiveLikelihood, AveragesOverWordsWhateverTheScale) {
  const Matrix components{{1, 1, 0}, {0, 1, 3}};
  const Matrix amounts{{2, 0}, {5, 5}, {0, 0}};
  const Matrix held{{3, 0, 0}, {0, 1, 1}, {1, 0, 0}};
  const double expected = (3 * std::log(0.5) + std::log(2.0 / 6) + std::log(0.5) - std::log(3)) / 6;
  EXPECT_NEAR(predictive_log_likelihood(amounts, components, held), expected, 1e-12);
  const Matrix none(3, 3);
  EXPECT_THROW(predictive_log_likelihood(amounts, components, none), InvalidInput);
  EXPECT_THROW(predictive_log_likelihood(components, components, held), InvalidInput);
}

TEST(SplitWords, KeepsEveryWordAndMeasuresThreeQuarters) {
  Matrix counts(200, 30);
  for (Index cell = 0; cell < counts.size(); ++cell) counts.data()[cell] = double(cell % 7 * 4);
  const SplitWords words = split_words(counts, Stream(0, "test"));
  const Matrix measured = read_all(words.measured.view());
  const Matrix held = read_all(words.held_out.view());
  double n_measured = 0;
  double n_words = 0;
  for (Index cell = 0; cell < counts.size(); ++cell) {
    ASSERT_EQ(measured.data()[cell] + held.data()[cell], counts.data()[cell]);
    n_measured += measured.data()[cell];
    n_words += counts.data()[cell];
  }
  EXPECT_NEAR(n_measured / n_words, 0.75, 0.01);
}

TEST(TopicDivergence, MatchesTheFormula) {
  const double expected = 0.75 * std::log(1.5) + 0.25 * std::log(0.5);
  EXPECT_NEAR(topic_divergence({{3, 1}, {2, 4}}, {{7, 7}, {1, 2}}), expected / 2, 1e-12);
  EXPECT_THROW(topic_divergence({{1, -1}}, {{1, 1}}), InvalidInput);
}

TEST(ErrorBounds, FanoIsExactForASymmetricChannel) {
  for (const int n_classes : {2, 3, 10}) {
    for (const double error : {0.01, 0.2, 0.45}) {
      const double doubt =
          -(1 - error) * std::log(1 - error) - error * std::log(error / (n_classes - 1));
      const ErrorBounds bounds =
          class_error_bounds(std::log(n_classes) - doubt, std::vector<double>(n_classes, 1));
      EXPECT_NEAR(bounds.least, error, 1e-9);
      EXPECT_GE(bounds.most, error);
    }
  }
  EXPECT_EQ(class_error_bounds(5, std::vector{1.0, 1.0}).most, 0);
  EXPECT_NEAR(class_error_bounds(0, std::vector{9.0, 1.0}).most, 0.1, 1e-12);
}

TEST(ErrorBounds, SquaredErrorIsExactForAGaussian) {
  const double variance = 4;
  const double noise = 0.5;
  const double entropy = std::log(2 * std::numbers::pi * std::numbers::e * variance) / 2;
  const double information = std::log(1 + variance / noise) / 2;
  EXPECT_NEAR(least_squared_error(3 * information, 3 * entropy, 3),
              3 * variance * noise / (variance + noise), 1e-12);
}

}  // namespace
}  // namespace fewsense
