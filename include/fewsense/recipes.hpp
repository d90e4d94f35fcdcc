#pragma once

// The recipe that each `design_…` function follows, for `assess` and `curves`:
//
//   assess(sensor_classifier_recipe(options), examples);

#include "fewsense/counts.hpp"
#include "fewsense/projections.hpp"
#include "fewsense/sensors.hpp"
#include "fewsense/spectra.hpp"

namespace fewsense {

Recipe sensor_classifier_recipe(const SensorClassifierOptions& options);
Recipe sensor_regressor_recipe(const SensorRegressorOptions& options);
Recipe sensor_reconstructor_recipe(const SensorReconstructorOptions& options);
Recipe count_classifier_recipe(const CountClassifierOptions& options);
Recipe count_topics_recipe(const CountTopicsOptions& options);
Recipe spectrum_classifier_recipe(const SpectrumOptions& options);
Recipe spectrum_unmixer_recipe(const SpectrumUnmixerOptions& options);
Recipe projection_classifier_recipe(const ProjectionOptions& options);
Recipe projection_reconstructor_recipe(const ProjectionOptions& options);
Recipe sensor_cascade_recipe(const SensorClassifierOptions& fixed, const CascadeOptions& options);
Recipe spectrum_cascade_recipe(const SpectrumOptions& fixed, const CascadeOptions& options);

}  // namespace fewsense
