#include <gtest/gtest.h>

#include <algorithm>
#include <future>

#include "catalog/tasks.hpp"
#include "fewsense/error.hpp"
#include "kernels/random.hpp"

namespace fewsense {
namespace {

const std::map<std::string_view, std::string> small_options{
    {"sensor_classifier", R"({"n_sensors": 3})"},
    {"sensor_regressor", R"({"n_sensors": 3})"},
    {"sensor_reconstructor", R"({"n_sensors": 3})"},
    {"sensor_cascade", R"({"n_sensors": 2, "decoder": "linear"})"},
    {"sensor_regressor_cascade", R"({"n_sensors": 2})"},
    {"count_classifier", R"({"n_masks": 2})"},
    {"count_topics", R"({"n_masks": 2, "n_topics": 2})"},
    {"spectrum_classifier", R"({"n_masks": 2, "photons": 200})"},
    {"spectrum_unmixer", R"({"n_masks": 3, "photons": 200})"},
    {"spectrum_cascade",
     R"({"n_masks": 2, "photons": 20, "closed_set": true, "cascade": {"error_rate": 0.2}})"},
    {"projection_classifier", R"({"n_projections": 2})"},
    {"projection_reconstructor", R"({"n_projections": 2})"}};

/// Counts of two classes, which every task can be fitted to.
class EachTask : public testing::TestWithParam<std::string_view> {
 protected:
  EachTask() {
    Random random(Stream(0, "counts"));
    for (Index row = 0; row < rows_.rows(); ++row) {
      for (Index j = 0; j < 6; ++j) rows_(row, j) = random.poisson(j % 2 == row % 2 ? 30.0 : 10.0);
    }
    // Two references are enough for spectra.
    if (GetParam().starts_with("spectrum")) {
      examples_.rows = examples_.rows.select_rows(std::vector<Index>{0, 1});
    }
    if (GetParam().starts_with("sensor_regressor"))
      examples_.targets = Matrix(rows_.view().block(0, 0, 160, 2));
    for (Index row = 0; row < examples_.rows.rows(); ++row) {
      examples_.labels.push_back(int(row % 2));
    }
  }

  Design fit_in(const Context& context) const {
    return fit({std::string(GetParam()), small_options.at(GetParam())}, examples_, context);
  }

  Matrix rows_{160, 6};
  Examples examples_{.rows = rows_};
};

std::vector<std::string_view> task_names() {
  std::vector<std::string_view> names(all_tasks().size());
  std::ranges::transform(all_tasks(), names.begin(), &Task::name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Threads, EachTask, testing::ValuesIn(task_names()),
                         [](const auto& info) { return std::string(info.param); });

TEST_P(EachTask, GivesOneDesignAndOneAnswerOnAnyThreads) {
  auto serial = std::async(std::launch::async, [&] { return fit_in({.n_threads = 1}); });
  const Design design = fit_in({.n_threads = 3});
  EXPECT_EQ(design.to_json(), serial.get().to_json());

  auto answers = std::async(std::launch::async, [&] { return design.predict(rows_, {1}); });
  const Answers threaded = design.predict(rows_, {.n_threads = 3});
  EXPECT_EQ(threaded.values, answers.get().values);
}

TEST_P(EachTask, StopsWhenCancelled) {
  for (const int patience : {0, 3, 10}) {
    int n_polls = 0;
    EXPECT_THROW(fit_in({.n_threads = 3, .cancelled = [&] { return n_polls++ >= patience; }}),
                 Cancelled);
  }
}

}  // namespace
}  // namespace fewsense
