#include "projections/decoder.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "fewsense/error.hpp"
#include "fewsense/projections.hpp"

namespace fewsense::projections {
namespace {

TEST(ProjectionDecoder, RefusesAModelWhosePartsDoNotFit) {
  Matrix rows(20, 4);
  Random random(Stream(0, "rows"));
  for (double& value : rows) value = random.normal();
  const Record whole =
      design_projection_reconstructor({.rows = rows}, {.n_projections = 2}).decoder->write();
  EXPECT_EQ(make_decoder(whole.as<Model>())->n_outputs(), 4);

  const std::vector<void (*)(Model&)> faults = {
      [](Model& model) { model.centre.pop_back(); },
      [](Model& model) { model.whitening(0, 0) = NAN; },
      [](Model& model) { model.network = Network{}; },
      [](Model& model) { model.imputer.reset(); },
      [](Model& model) { model.imputer->precision = {}; },
      [](Model& model) { model.signal->linear = {}; },
      [](Model& model) { model.signal->passthrough = 1; },
      [](Model& model) { model.signal->deviations.clear(); },
      [](Model& model) { model.signal->modes(0, 0) = INFINITY; }};
  for (const auto damage : faults) {
    auto model = whole.as<Model>();
    damage(model);
    EXPECT_THROW(make_decoder(model), InvalidInput);
  }
}

}  // namespace
}  // namespace fewsense::projections
