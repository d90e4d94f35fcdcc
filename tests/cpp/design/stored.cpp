#include <gtest/gtest.h>

#include <cmath>

#include "catalog/tasks.hpp"
#include "stored_designs.hpp"

namespace fewsense {
namespace {

/// Single precision, summed in an order that depends on the processor, sets the tolerance.
void expect_close(const Matrix& found, const Matrix& expected) {
  ASSERT_EQ(found.rows(), expected.rows());
  ASSERT_EQ(found.cols(), expected.cols());
  for (Index i = 0; i < found.size(); ++i) {
    const double value = expected.data()[i];
    EXPECT_NEAR(found.data()[i], value, 1e-6 + 1e-4 * std::abs(value)) << "at " << i;
  }
}

class EachStoredDesign : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(Files, EachStoredDesign, testing::ValuesIn(StoredDesign::names()),
                         [](const auto& info) { return info.param; });

TEST_P(EachStoredDesign, GivesItsAnswersAlsoAfterSavingAgain) {
  const StoredDesign stored{GetParam()};
  const Record expected = stored.answers();
  const auto rows = expected.get<Matrix>("rows");
  const auto readings = expected.get<Matrix>("readings");
  const Design opened = design_from_json(stored.text());
  for (const Design& design : {opened, design_from_json(opened.to_json())}) {
    expect_close(design.measure(rows), expected.get<Matrix>("measured"));
    const Answers answers = design.decode(readings, {}, design.decoder->gives_deviations());
    expect_close(answers.values, expected.get<Matrix>("values"));
    expect_close(answers.deviations, expected.get<Matrix>("deviations"));
    EXPECT_EQ(answers.recognised, expected.get<std::vector<std::uint8_t>>("recognised"));
    std::vector<std::string> labels;
    labels.reserve(answers.labels.size());
    for (const int label : answers.labels) labels.push_back(design.output_names[label]);
    EXPECT_EQ(labels, expected.get<std::vector<std::string>>("labels"));
  }
}

TEST_P(EachStoredDesign, DecodesWhatItMeasuresInOneExpression) {
  const StoredDesign stored{GetParam()};
  const auto rows = stored.answers().get<Matrix>("rows");
  const Design design = design_from_json(stored.text());
  const Data kept = design.measure(rows);
  EXPECT_EQ(read_all(kept), design.measure(rows));
  expect_close(design.decode(design.measure(rows)).values, design.predict(rows).values);
}

TEST(StoredDesigns, CoverEveryTaskInTheCurrentFormat) {
  const std::string saved = design_from_json(StoredDesign{"count_topics"}.text()).to_json();
  const std::string version = "_v" + std::to_string(Record::parse(saved).get<int>("version"));
  for (const Task& task : all_tasks()) {
    const auto is_of_task = [&](const std::string& name) {
      return name.starts_with(task.name) && name.ends_with(version) &&
             design_from_json(StoredDesign{name}.text()).recipe.task == task.name;
    };
    EXPECT_TRUE(std::ranges::any_of(StoredDesign::names(), is_of_task))
        << "add a design of the task " << task.name << " to tests/designs/add.py";
  }
}

}  // namespace
}  // namespace fewsense
