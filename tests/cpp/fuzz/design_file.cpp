// Forges design files, and uses those that load. Anything may be refused, but nothing may crash,
// hang, or fail in another way. scripts/sanitize runs this with memory checked and capped.
//
// FEWSENSE_FUZZ_ROUNDS sets the rounds for each design, and FEWSENSE_FUZZ_FIRST the first round's
// number, which is its seed. The latest forgery stays in the temporary folder if the test dies.

#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <fstream>

#include "catalog/tasks.hpp"
#include "fewsense/cascade.hpp"
#include "fewsense/fewsense.h"
#include "fewsense/spectra.hpp"
#include "fuzz/mutation.hpp"
#include "refusal.hpp"
#include "stored_designs.hpp"

namespace fewsense {
namespace {

constexpr unsigned seconds_for_a_round = 60;

int setting(const char* name, int usual) {
  const char* text = std::getenv(name);
  return text == nullptr ? usual : std::stoi(text);
}

/// The stored rows, repeated to fill another width, with an awkward number now and then.
Matrix samples_like(const Matrix& stored, Index width, Random& random) {
  Matrix samples(stored.rows(), width);
  for (Index i = 0; i < samples.rows(); ++i) {
    for (Index j = 0; j < width; ++j) samples(i, j) = stored(i, j % stored.cols());
  }
  if (random.below(3) == 0) samples.data()[random.below(samples.size())] = awkward_number(random);
  return samples;
}

/// A label is never given on probabilities that are no numbers.
void expect_probabilities(std::span<const double> values) {
  for (const double value : values) EXPECT_FALSE(std::isnan(value));
}

void use_in_cpp(const Design& design, const Matrix& rows, const Matrix& readings) {
  const Context context{.n_threads = 1};
  const std::string saved = design.to_json();
  EXPECT_EQ(refusal_of([&] { design_from_json(saved); }), refusal_of([] {}));
  refusal_of([&] {
    const Answers answers = design.decode(readings, context, design.decoder->gives_deviations());
    if (design.question == Question::label) expect_probabilities(answers.values);
  });
  refusal_of([&] { design.predict(rows, context); });
  refusal_of([&] { run_cascade(design, rows, context); });
  refusal_of([&] { cascade_summary(design); });
  refusal_of([&] { simulate_readings(design, rows, context); });
  if (const auto simulate = find_task(design.recipe.task).simulate) {
    refusal_of([&] { simulate(design, 5, context); });
  }
}

bool succeeds(fewsense_status status) {
  EXPECT_LE(status, FEWSENSE_INVALID_INPUT) << fewsense_error_message();
  return status == FEWSENSE_OK;
}

void step_in_c(const fewsense_design* design, const Matrix& readings, bool has_classes) {
  fewsense_run* run = nullptr;
  if (!succeeds(fewsense_run_start(design, &run))) return;
  int32_t n_readings = 0;
  int32_t mask = -1;
  double exposure = 0;
  Index n_steps = 0;
  while (succeeds(fewsense_run_next(run, &n_readings, &mask, &exposure)) && n_readings > 0) {
    EXPECT_LT(mask, fewsense_n_measurements(design));
    EXPECT_TRUE(std::isfinite(exposure) && exposure >= 0) << exposure;
    std::vector<int32_t> columns(n_readings);
    succeeds(fewsense_run_sensors(run, columns.data(), n_readings));
    const std::vector<double> step(n_readings, readings.data()[n_steps++ % readings.size()]);
    if (!succeeds(fewsense_run_update(run, step.data(), n_readings))) break;
  }
  int32_t label = 0;
  double probability = 0;
  succeeds(fewsense_run_result(run, &label, &probability, nullptr));
  if (has_classes && label != FEWSENSE_UNSURE) expect_probabilities({&probability, 1});
  fewsense_run_free(run);
}

void use_in_c(const std::string& path, const Matrix& readings, bool has_classes) {
  fewsense_design* design = nullptr;
  ASSERT_EQ(fewsense_load(path.c_str(), &design), FEWSENSE_OK) << fewsense_error_message();
  const int32_t width = fewsense_n_columns(design);
  const int32_t count = fewsense_n_measurements(design);
  std::vector<int32_t> sensors(count);
  std::vector<uint8_t> mask(width);
  std::vector<double> weights(width);
  double share = 0;
  succeeds(fewsense_sensors(design, sensors.data(), count));
  succeeds(fewsense_mask(design, count - 1, mask.data(), width, &share));
  succeeds(fewsense_projection(design, count - 1, weights.data(), width));
  std::vector<double> outputs(fewsense_n_outputs(design));
  for (Index row = 0; row < readings.rows(); ++row) {
    if (succeeds(fewsense_decode(design, readings.row(row).data(), int32_t(readings.cols()),
                                 outputs.data(), nullptr, int32_t(outputs.size()), nullptr)) &&
        has_classes) {
      expect_probabilities(outputs);
    }
  }
  step_in_c(design, readings, has_classes);
  fewsense_free(design);
}

class Forgeries : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(Designs, Forgeries, testing::ValuesIn(StoredDesign::names()),
                         [](const auto& info) { return info.param; });

TEST_P(Forgeries, AreRefusedOrSafeToUse) {
  const StoredDesign stored{GetParam()};
  const std::string original = stored.text();
  const auto rows = stored.answers().get<Matrix>("rows");
  const auto readings = stored.answers().get<Matrix>("readings");
  const std::string path =
      testing::TempDir() + "fewsense_forgery_" + std::to_string(getpid()) + ".json";
  const int first = setting("FEWSENSE_FUZZ_FIRST", 0);
  const int n_rounds = setting("FEWSENSE_FUZZ_ROUNDS", 100);
  int n_used = 0;
  for (int round = first; round < first + n_rounds && !HasFailure(); ++round) {
    alarm(seconds_for_a_round);
    Random random(Stream(round, "forgeries"));
    std::string story = "round " + std::to_string(round) + ":";
    Design design;
    refusal_of([&] {
      const std::string text = sealed(Record::parse(
          round % 5 == 4 ? mistyped(original, random) : mutated(original, random, story)));
      std::ofstream(path) << text;
      design = design_from_json(text);
    });
    // Sensors may be chosen from more columns than there is memory to make rows of.
    if (design.decoder == nullptr || design.measurements.n_columns > 10'000) continue;
    SCOPED_TRACE(story);
    const Matrix forged_readings = samples_like(readings, design.n_readings(), random);
    use_in_cpp(design, samples_like(rows, design.measurements.n_columns, random), forged_readings);
    use_in_c(path, forged_readings, design.question == Question::label);
    ++n_used;
  }
  alarm(0);
  std::filesystem::remove(path);
  EXPECT_GE(n_used, n_rounds / 20) << "too few forgeries reach the decoder";
}

}  // namespace
}  // namespace fewsense
