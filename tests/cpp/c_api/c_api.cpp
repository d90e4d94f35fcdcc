#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <new>

#include "fewsense/cascade.hpp"
#include "fewsense/fewsense.h"
#include "fewsense/series.hpp"
#include "kernels/random.hpp"

namespace {
std::atomic<long> n_allocations = 0;
}  // namespace

// Not inlined, or the compiler would warn of `free` on memory from `new`.
[[gnu::noinline]] void* operator new(std::size_t size) {
  ++n_allocations;
  if (void* memory = std::malloc(size + 1)) return memory;
  throw std::bad_alloc();
}
void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
  return std::malloc(size + 1);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace fewsense {
namespace {

using testing::IsSubstring;

/// Counts of three classes in six columns, which every family can be fitted to.
class CInterface : public testing::Test {
 protected:
  CInterface() {
    Random random(Stream(0, "counts"));
    for (Index row = 0; row < rows_.rows(); ++row) {
      examples_.labels.push_back(int(row % 3));
      for (Index j = 0; j < 6; ++j) rows_(row, j) = random.poisson(j % 3 == row % 3 ? 30.0 : 15.0);
    }
  }
  ~CInterface() override {
    fewsense_run_free(run_);
    fewsense_free(handle_);
  }

  void load(const std::string& task, const std::string& options) {
    design_ = fit({task, options}, examples_);
    design_.save(path_);
    ASSERT_EQ(fewsense_load(path_.c_str(), &handle_), FEWSENSE_OK) << fewsense_error_message();
    std::filesystem::remove(path_);
  }

  void expect_same_answers_without_allocating() {
    Matrix readings = design_.measure(rows_);
    for (double& reading : readings) reading = std::round(reading);
    readings(1, 0) = NAN;
    const Answers expected = design_.decode(readings);
    std::vector<double> outputs(fewsense_n_outputs(handle_));
    for (Index row = 0; row < 6; ++row) {
      int32_t label = -2;
      const long before = n_allocations;
      const auto status =
          fewsense_decode(handle_, readings.row(row).data(), fewsense_n_readings(handle_),
                          outputs.data(), nullptr, int32_t(outputs.size()), &label);
      EXPECT_EQ(n_allocations, before);
      ASSERT_EQ(status, FEWSENSE_OK) << fewsense_error_message();
      const int answer = expected.labels.empty() ? 0 : expected.labels[row];
      EXPECT_EQ(label, expected.recognised[row] != 0 ? answer : FEWSENSE_UNSURE);
      for (Index j = 0; j < std::ssize(outputs); ++j) {
        EXPECT_NEAR(outputs[j], expected.values(row, j), 1e-4 * (1 + std::abs(outputs[j])));
      }
    }
  }

  Matrix rows_{90, 6};
  Examples examples_{.rows = rows_,
                     .column_names = {"a", "b", "c", "d", "e", "f"},
                     .output_names = {"x", "y", "z"}};
  std::filesystem::path path_ = std::filesystem::path(testing::TempDir()) /
                                ("fewsense_c_api_" + std::to_string(getpid()) + ".json");
  Design design_;
  fewsense_design* handle_ = nullptr;
  fewsense_run* run_ = nullptr;
};

TEST_F(CInterface, KeepsASeriesStateWithoutAllocating) {
  Times& times = examples_.times;
  for (Index row = 0; row < rows_.rows(); ++row) {
    times.values.push_back(double(row));
    for (Index j = 0; j < 6; ++j) rows_(row, j) += 40 * std::sin(0.5 * double(row) + double(j));
  }
  load("sensor_reconstructor", R"({"n_sensors": 1})");
  Matrix readings = design_.measure(rows_);
  readings(12, 0) = NAN;
  const Answers expected = decode_series(design_, readings, times, {}, true);
  EXPECT_GT(expected.deviations(0, 1), 1.2 * expected.deviations(10, 1));
  std::array<double, 6> field{};
  std::array<double, 6> deviations{};
  const auto decode = [&](Index row) {
    return fewsense_decode_at(handle_, times.values[row], &readings(row, 0), 1, field.data(),
                              deviations.data(), 6);
  };
  for (Index row = 0; row < 20; ++row) {
    const long before = n_allocations;
    const auto status = decode(row);
    EXPECT_EQ(n_allocations, before);
    ASSERT_EQ(status, FEWSENSE_OK) << fewsense_error_message();
    EXPECT_NEAR(field[1], expected.values(row, 1), 1e-6);
    EXPECT_NEAR(deviations[1], expected.deviations(row, 1), 1e-6);
  }
  ASSERT_EQ(fewsense_reset(handle_), FEWSENSE_OK);
  ASSERT_EQ(decode(20), FEWSENSE_OK);
  EXPECT_GT(deviations[1], 1.2 * expected.deviations(20, 1));
}

TEST_F(CInterface, NamesAWildReadingAndDecodesItAsDead) {
  load("sensor_classifier", R"({"n_sensors": 3})");
  std::array<double, 3> readings{20, 20, 20};
  std::array<uint8_t, 3> suspects{};
  std::array<double, 3> wild{};
  std::array<double, 3> dead{};
  int32_t recognised = 0;
  ASSERT_EQ(fewsense_recognises(handle_, readings.data(), 3, &recognised), FEWSENSE_OK);
  EXPECT_EQ(recognised, 1);
  readings[1] = -999;
  const long before = n_allocations;
  fewsense_recognises(handle_, readings.data(), 3, &recognised);
  fewsense_suspects(handle_, readings.data(), 3, suspects.data());
  fewsense_decode(handle_, readings.data(), 3, wild.data(), nullptr, 3, nullptr);
  EXPECT_EQ(n_allocations, before);
  EXPECT_EQ(recognised, 0);
  EXPECT_EQ(suspects, (std::array<uint8_t, 3>{0, 1, 0}));
  readings[1] = NAN;
  fewsense_decode(handle_, readings.data(), 3, dead.data(), nullptr, 3, nullptr);
  EXPECT_EQ(wild, dead);
}

class CInterfaceOnEachTask
    : public CInterface,
      public testing::WithParamInterface<std::pair<const char*, const char*>> {};

TEST_P(CInterfaceOnEachTask, DecodesAsTheLibraryDoesWithoutAllocating) {
  load(GetParam().first, GetParam().second);
  expect_same_answers_without_allocating();
}

INSTANTIATE_TEST_SUITE_P(
    Tasks, CInterfaceOnEachTask,
    testing::Values(std::pair("sensor_classifier", R"({"n_sensors": 3})"),
                    std::pair("sensor_reconstructor", R"({"n_sensors": 3})"),
                    std::pair("sensor_cascade", R"({"n_sensors": 3})"),
                    std::pair("count_classifier", R"({"n_masks": 3})"),
                    std::pair("count_topics", R"({"n_masks": 3, "n_topics": 3})"),
                    std::pair("spectrum_classifier", R"({"n_masks": 3, "photons": 500})"),
                    std::pair("spectrum_unmixer", R"({"n_masks": 4, "photons": 500})"),
                    std::pair("projection_classifier", R"({"n_projections": 2})"),
                    std::pair("projection_reconstructor", R"({"n_projections": 2})")),
    [](const auto& info) { return std::string(info.param.first); });

TEST_F(CInterface, GivesItsVersion) {
  EXPECT_EQ(std::ranges::count(std::string_view(fewsense_version()), '.'), 2);
}

TEST_F(CInterface, DescribesWhatToMeasure) {
  load("projection_reconstructor", R"({"n_projections": 2})");
  EXPECT_EQ(fewsense_kind(handle_), FEWSENSE_PROJECTIONS);
  EXPECT_EQ(fewsense_is_cascade(handle_), 0);
  EXPECT_EQ(fewsense_n_columns(handle_), 6);
  EXPECT_EQ(fewsense_n_measurements(handle_), 2);
  EXPECT_STREQ(fewsense_column_name(handle_, 5), "f");
  EXPECT_STREQ(fewsense_column_name(handle_, 6), "");
  std::array<double, 6> weights{};
  ASSERT_EQ(fewsense_projection(handle_, 1, weights.data(), 6), FEWSENSE_OK);
  EXPECT_TRUE(std::ranges::equal(weights, design_.measurements.projections.row(1)));

  const Matrix readings = {{40, 3}};
  std::array<double, 6> deviations{};
  ASSERT_EQ(
      fewsense_decode(handle_, readings.data(), 2, weights.data(), deviations.data(), 6, nullptr),
      FEWSENSE_OK);
  EXPECT_EQ(deviations[4], design_.decode(readings, {}, true).deviations(0, 4));
}

TEST_F(CInterface, StepsASensorCascadeWithoutAllocating) {
  load("sensor_cascade", R"({"n_sensors": 4})");
  std::array<int32_t, 4> columns{};
  ASSERT_EQ(fewsense_sensors(handle_, columns.data(), 4), FEWSENSE_OK);
  EXPECT_TRUE(std::ranges::equal(columns, design_.measurements.sensors));
  ASSERT_EQ(fewsense_run_start(handle_, &run_), FEWSENSE_OK);
  fewsense_free(std::exchange(handle_, nullptr));
  const CascadeOutcomes expected = run_cascade(design_, rows_);
  const long before = n_allocations;
  for (Index row = 0; row < rows_.rows(); ++row) {
    fewsense_run_restart(run_);
    int32_t n_readings = 0;
    while (fewsense_run_next(run_, &n_readings, nullptr, nullptr) == FEWSENSE_OK &&
           n_readings > 0) {
      ASSERT_EQ(fewsense_run_sensors(run_, columns.data(), 1), FEWSENSE_OK);
      ASSERT_EQ(fewsense_run_update(run_, &rows_(row, columns[0]), 1), FEWSENSE_OK);
    }
    int32_t label = 0;
    double cost = 0;
    fewsense_run_result(run_, &label, nullptr, &cost);
    EXPECT_EQ(label, expected.labels[row]);
    EXPECT_EQ(cost, expected.costs[row]);
  }
  EXPECT_EQ(n_allocations, before);
  EXPECT_EQ(fewsense_run_update(run_, rows_.data(), 1), FEWSENSE_INVALID_INPUT);
  EXPECT_PRED_FORMAT2(IsSubstring, "the run is over", fewsense_error_message());
}

TEST_F(CInterface, StepsARegressorWithoutAllocatingAndCountsItsSuspects) {
  examples_ = {.rows = rows_, .targets = Matrix(rows_.view().block(0, 0, rows_.rows(), 1))};
  load("sensor_regressor_cascade", R"({"n_sensors": 2})");
  ASSERT_EQ(fewsense_run_start(handle_, &run_), FEWSENSE_OK);
  rows_(0, 0) = 1e9;
  const CascadeOutcomes expected = run_cascade(design_, rows_);
  const long before = n_allocations;
  for (Index row = 0; row < 4; ++row) {
    fewsense_run_restart(run_);
    int32_t n_readings = 0;
    while (fewsense_run_next(run_, &n_readings, nullptr, nullptr) == FEWSENSE_OK &&
           n_readings > 0) {
      int32_t column = 0;
      ASSERT_EQ(fewsense_run_sensors(run_, &column, 1), FEWSENSE_OK);
      ASSERT_EQ(fewsense_run_update(run_, &rows_(row, column), 1), FEWSENSE_OK);
    }
    double value = 0;
    double deviation = 0;
    ASSERT_EQ(fewsense_run_outputs(run_, &value, &deviation, 1), FEWSENSE_OK);
    EXPECT_EQ(value, expected.values(row, 0));
    EXPECT_EQ(deviation, expected.deviations(row, 0));
    EXPECT_EQ(fewsense_run_n_suspects(run_), int(row == 0));
  }
  EXPECT_EQ(n_allocations, before);
}

TEST_F(CInterface, StepsASpectralCascadeWithoutAllocating) {
  const Matrix references = {{3, 1, 1, 3, 1, 1}, {1, 3, 1, 1, 3, 1}, {1, 1, 3, 1, 1, 3}};
  examples_ = {.rows = references, .labels = {0, 1, 2}};
  load("spectrum_cascade", R"({"n_masks": 3, "exposure": 4})");
  ASSERT_EQ(fewsense_run_start(handle_, &run_), FEWSENSE_OK);
  Random random(Stream(0, "photons"));
  const long before = n_allocations;
  int n_right = 0;
  for (Index row = 0; row < rows_.rows(); ++row) {
    fewsense_run_restart(run_);
    int32_t n_readings = 0;
    int32_t index = 0;
    double exposure = 0;
    while (fewsense_run_next(run_, &n_readings, &index, &exposure) == FEWSENSE_OK &&
           n_readings > 0) {
      std::array<uint8_t, 6> mask{};
      ASSERT_EQ(fewsense_mask(handle_, index, mask.data(), 6, nullptr), FEWSENSE_OK);
      double count = 0;
      for (Index j = 0; j < 6; ++j)
        count += random.poisson(exposure * mask[j] * references(row % 3, j));
      ASSERT_EQ(fewsense_run_update(run_, &count, 1), FEWSENSE_OK);
    }
    int32_t label = 0;
    fewsense_run_result(run_, &label, nullptr, nullptr);
    n_right += int(label == row % 3);
  }
  EXPECT_EQ(n_allocations, before);
  EXPECT_GT(n_right, 70);
}

TEST_F(CInterface, ReportsFaultsAsCodesWithMessages) {
  const auto expect_refused = [](fewsense_status status, const char* message) {
    EXPECT_EQ(status, FEWSENSE_INVALID_INPUT);
    EXPECT_PRED_FORMAT2(IsSubstring, message, fewsense_error_message());
  };
  EXPECT_EQ(fewsense_load(path_.c_str(), &handle_), FEWSENSE_FILE_ERROR);
  std::ofstream(path_) << R"({"format": "something else"})";
  expect_refused(fewsense_load(path_.c_str(), &handle_), "not a fewsense design");
  EXPECT_EQ(handle_, nullptr);
  EXPECT_EQ(fewsense_n_readings(handle_), -1);
  expect_refused(fewsense_load(nullptr, &handle_), "path is NULL");

  load("projection_classifier", R"({"n_projections": 2})");
  std::array<double, 6> values = {1, INFINITY};
  double* const data = values.data();
  expect_refused(fewsense_decode(nullptr, data, 2, data, nullptr, 3, nullptr), "design is NULL");
  expect_refused(fewsense_decode(handle_, data, 3, data, nullptr, 3, nullptr), "length of 3");
  expect_refused(fewsense_decode(handle_, data, 2, nullptr, nullptr, 3, nullptr),
                 "outputs is NULL");
  expect_refused(fewsense_decode(handle_, data, 2, data, data, 3, nullptr), "no standard dev");
  expect_refused(fewsense_decode(handle_, data, 2, data, nullptr, 3, nullptr), "must be finite");
  expect_refused(fewsense_projection(handle_, 2, data, 6), "index is 2");
  expect_refused(fewsense_sensors(handle_, nullptr, 2), "no sensors");
  expect_refused(fewsense_run_start(handle_, &run_), "not a cascade");
  expect_refused(fewsense_run_restart(run_), "run is NULL");
}

}  // namespace
}  // namespace fewsense
