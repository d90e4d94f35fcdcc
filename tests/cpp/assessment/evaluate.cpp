#include <gtest/gtest.h>

#include <cmath>

#include "design/decoder.hpp"
#include "fewsense/error.hpp"
#include "fewsense/evaluation.hpp"

namespace fewsense {
namespace {

/// Answers with its readings, each with a standard deviation of 1.
class EchoDecoder : public Decoder {
 public:
  explicit EchoDecoder(Index size) : size_(size) {}
  Index n_readings() const override { return size_; }
  Index n_outputs() const override { return size_; }
  bool gives_deviations() const override { return true; }
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double>) const override {
    std::ranges::copy(readings, values.begin());
    std::ranges::fill(deviations, 1);
    return true;
  }
  Record write() const override { return {}; }

 private:
  Index size_;
};

Design echo_design(Question question, std::vector<Index> sensors, Index n_columns) {
  Design design{.recipe = {"sensor_regressor"},
                .question = question,
                .decoder = std::make_shared<EchoDecoder>(sensors.size())};
  design.measurements = {Measurements::Kind::sensors, n_columns, std::move(sensors)};
  return design;
}

TEST(Evaluate, ScoresLabels) {
  const Matrix rows{{0.95, 0.05}, {0.95, 0.05}, {0.25, 0.75}, {0.25, 0.75}};
  const Scores scores =
      evaluate(echo_design(Question::label, {0, 1}, 2), {.rows = rows, .labels = {0, 0, 0, 1}});
  EXPECT_EQ(scores.name, "balanced_accuracy");
  EXPECT_DOUBLE_EQ(scores.figures.at("accuracy").value, 0.75);
  EXPECT_DOUBLE_EQ(scores.unmeasured.at("accuracy"), 0.75);
  EXPECT_DOUBLE_EQ(scores.figures.at("balanced_accuracy").value, (2.0 / 3 + 1) / 2);
  EXPECT_NEAR(scores.figures.at("log_loss").value, -std::log(0.95 * 0.95 * 0.25 * 0.75) / 4, 1e-12);
  EXPECT_NEAR(scores.figures.at("calibration_error").value, (0.05 + 0.25) / 2, 1e-12);
  EXPECT_EQ(scores.confusion, (Matrix{{2, 1}, {0, 1}}));
  EXPECT_EQ(scores.calibration, (Matrix{{0.75, 0.5, 2}, {0.95, 1, 2}}));
}

TEST(Evaluate, EachTargetCountsInUnitsOfItsOwnSpread) {
  const Matrix rows{{-1, 0}, {1, 0}};
  const Scores scores = evaluate(echo_design(Question::targets, {0, 1}, 2),
                                 {.rows = rows, .targets = {{-1, -1000}, {1, 1000}}});
  EXPECT_DOUBLE_EQ(scores.value, std::sqrt(0.5));
  EXPECT_EQ(scores.output_errors, (Matrix{{0, 1000}}));
  EXPECT_DOUBLE_EQ(scores.figures.at("coverage").value, 0.5);
}

TEST(Evaluate, AFieldsErrorIsRelativeToItsTrainingMeanAndSkipsMissingCells) {
  const double missing = std::nan("");
  const Matrix rows{{301, 302, missing}, {299, 296, missing}};
  Design design = echo_design(Question::field, {0, 0, 0}, 3);
  design.summary.column_means = {300, 300, missing};
  const Scores scores = evaluate(design, {.rows = rows});
  EXPECT_DOUBLE_EQ(scores.value, std::sqrt((1.0 + 9) / (1 + 4 + 1 + 16)));
  EXPECT_DOUBLE_EQ(scores.figures.at("coverage").value, 0.75);
  EXPECT_TRUE(std::isnan(scores.output_errors(0, 2)));
}

TEST(Evaluate, TopicsNeverSeeTheWordsThatTheyPredict) {
  // Each document is one word, and the echo predicts only the words that it has read.
  Matrix rows(400, 2);
  for (Index row = 0; row < rows.rows(); ++row) rows(row, row % 2) = 1;
  Design design = echo_design(Question::topics, {0, 1}, 2);
  design.summary.topics.components = {{1, 0}, {0, 1}};
  EXPECT_NEAR(evaluate(design, {.rows = rows}).value, std::log(0.5), 1e-12);
}

TEST(Evaluate, AddsTheNoiseThatTheDesignWasToldOf) {
  const Matrix rows(5000, 2);
  Design design = echo_design(Question::targets, {1}, 2);
  design.recipe.options = R"({"noise": [9, 3]})";
  const Scores scores = evaluate(design, {.rows = rows, .targets = Matrix(5000, 1)});
  EXPECT_NEAR(scores.figures.at("rmse").value, 3, 0.1);
}

TEST(Evaluate, RefusesAnswersThatDoNotFit) {
  const Matrix rows{{1, 0}, {0, 1}};
  const Design classifier = echo_design(Question::label, {0, 1}, 2);
  EXPECT_THROW(evaluate(classifier, {.rows = rows}), InvalidInput);
  EXPECT_THROW(evaluate(classifier, {.rows = rows, .labels = {0, 2}}), InvalidInput);
  EXPECT_THROW(evaluate(classifier, {.rows = rows, .labels = {0}}), InvalidInput);
  EXPECT_THROW(evaluate(echo_design(Question::targets, {0}, 2), {.rows = rows}), InvalidInput);
  EXPECT_THROW(evaluate(echo_design(Question::field, {0}, 3), {.rows = rows}), InvalidInput);
  EXPECT_THROW(evaluate({}, {.rows = rows}), InvalidInput);
}

}  // namespace
}  // namespace fewsense
