#include <gtest/gtest.h>

#include <cmath>

#include "catalog/tasks.hpp"
#include "design/decoder.hpp"
#include "fewsense/error.hpp"
#include "fewsense/spectra.hpp"
#include "kernels/random.hpp"

namespace fewsense {
namespace {

const Matrix two_spectra{{0.40, 0.25, 0.15, 0.10, 0.05, 0.05},
                         {0.05, 0.10, 0.15, 0.20, 0.20, 0.30}};
const Examples two_references{.rows = two_spectra, .labels = {0, 1}};
const SpectrumOptions two_masks{.n_masks = 2, .instrument = {.photons = 60}, .closed_set = true};

TEST(SpectralDesigns, ClassifyAndUnmixAfterSaving) {
  const Design classifier =
      design_from_json(design_spectrum_classifier(two_references, two_masks).to_json());
  EXPECT_EQ(classifier.predict(two_spectra).labels, two_references.labels);
  EXPECT_NEAR(expected_error(classifier, {}, total_for_error(classifier, 0.1)), 0.1, 0.005);

  const Design unmixer =
      design_from_json(design_spectrum_unmixer(two_references, {two_masks}).to_json());
  EXPECT_NEAR(unmixer.predict(two_spectra).values(1, 1), 1, 1e-6);
  EXPECT_THROW(expected_error(unmixer), InvalidInput);
}

void expect_blocks_decode_as_rows(const Design& design, const Matrix& readings) {
  const bool deviates = design.decoder->gives_deviations();
  const Answers answers = design.decode(readings, {}, deviates);
  std::vector<double> values(design.n_outputs());
  std::vector<double> deviations(deviates ? design.n_outputs() : 0);
  std::vector<double> workspace(design.decoder->workspace_size());
  for (Index row = 0; row < readings.rows(); ++row) {
    EXPECT_EQ(design.decoder->decode_one(readings.row(row), values, deviations, workspace),
              answers.recognised[row] != 0);
    for (Index k = 0; k < design.n_outputs(); ++k) {
      EXPECT_NEAR(values[k], answers.values(row, k), 1e-7) << "row " << row;
      if (!deviates) continue;
      EXPECT_NEAR(deviations[k] / answers.deviations(row, k), 1, 1e-3) << "row " << row;
    }
  }
}

TEST(SpectralDesigns, DecodeABlockAsTheyDoEachRow) {
  Matrix readings(141, 6);
  Random random(Stream(0, "readings"));
  for (Index row = 0; row < readings.rows(); ++row) {
    for (Index i = 0; i < 6; ++i) {
      readings(row, i) =
          random.poisson(double(row) * two_spectra(row % 2, i) + double(row % 7 * i));
    }
    if (row % 5 == 0) readings(row, row % 6) = std::nan("");
  }
  for (const SpectrumOptions& options :
       {SpectrumOptions{
            .n_masks = {}, .instrument = {.photons = 60, .exclude = {2}}, .closed_set = true},
        SpectrumOptions{.n_masks = 6,
                        .instrument = {.photons = 60, .shift = 0.2, .dead_time = 0.01}},
        SpectrumOptions{.n_masks = 3,
                        .instrument = {.photons = 60, .dark = 0.1, .two_detectors = true}}}) {
    expect_blocks_decode_as_rows(design_spectrum_classifier(two_references, options), readings);
    expect_blocks_decode_as_rows(design_spectrum_unmixer(two_references, {options}), readings);
  }
}

TEST(SpectralDesigns, DamagedFoldsAreRefused) {
  const std::vector<Index> rows{0, 0, 1, 1};
  const Design design = design_spectrum_classifier(select_rows(two_references, rows), two_masks);
  for (const auto part : {&ReplicateFolds::trained, &ReplicateFolds::tested,
                          &ReplicateFolds::counts, &ReplicateFolds::dark}) {
    const Matrix& sound = design.summary.spectra.folds.*part;
    for (const Matrix& table : {Matrix(1, 1), Matrix(sound.rows(), sound.cols(), -1)}) {
      Design damaged = design;
      damaged.summary.spectra.folds.*part = table;
      EXPECT_THROW(expected_error(damaged), InvalidInput);
    }
  }
}

TEST(SpectralDesigns, PartsThatDisagreeAreRefusedOnReading) {
  for (const Design& design :
       {design_spectrum_classifier(two_references, two_masks),
        design_spectrum_unmixer(two_references, {two_masks}),
        design_spectrum_cascade(two_references, two_masks, {.error_rate = 0.2})}) {
    const auto expect_refused = [&](std::string_view key, const auto& value) {
      Record record = design.decoder->write();
      if (!record.has(key)) return;
      record.set(key, value);
      EXPECT_THROW(find_task(design.recipe.task).read_decoder(record)->check(design), InvalidInput)
          << key;
    };
    expect_refused("labels", std::vector{0, 2});
    expect_refused("labels", std::vector{0});
    expect_refused("counts", Matrix(2, 3, 1));
    expect_refused("counts", Matrix(2, 2, -1e40));
    expect_refused("rates", Matrix(2, 1, 1));
    expect_refused("offsets", std::vector{1.0});
    expect_refused("stranger_weight", 0.0);
    expect_refused("emphasis", std::vector{1.0, 1.0, 1.0, 1.0});
    expect_refused("n_effects", 1);
    expect_refused("spreads", std::vector{0.1});
    expect_refused("strangers", Matrix(1, 3, 1));
    expect_refused("doubts", std::vector{0.1});
    expect_refused("extra_deviations", std::vector{0.1});
    expect_refused("n_wanted", 3);
    expect_refused("n_classes", 1'000'000'000);
    Record instrument = design.decoder->write().at("instrument");
    instrument.set("exclude", std::vector{6});
    expect_refused("instrument", instrument);

    Design without_shares = design;
    without_shares.measurements.shares.clear();
    EXPECT_THROW(design_from_json(without_shares.to_json()), InvalidInput);
  }
}

}  // namespace
}  // namespace fewsense
