#include "fewsense/recipes.hpp"

#include "cascade/stepping.hpp"
#include "counts/options.hpp"
#include "projections/options.hpp"
#include "sensors/options.hpp"
#include "spectra/options.hpp"

namespace fewsense {

Recipe sensor_classifier_recipe(const SensorClassifierOptions& options) {
  return {"sensor_classifier", Record::of(options).dump()};
}

Recipe sensor_regressor_recipe(const SensorRegressorOptions& options) {
  return {"sensor_regressor", Record::of(options).dump()};
}

Recipe sensor_reconstructor_recipe(const SensorReconstructorOptions& options) {
  return {"sensor_reconstructor", Record::of(options).dump()};
}

Recipe count_classifier_recipe(const CountClassifierOptions& options) {
  return {"count_classifier", Record::of(options).dump()};
}

Recipe count_topics_recipe(const CountTopicsOptions& options) {
  return {"count_topics", Record::of(options).dump()};
}

Recipe spectrum_classifier_recipe(const SpectrumOptions& options) {
  return {"spectrum_classifier", Record::of(options).dump()};
}

Recipe spectrum_unmixer_recipe(const SpectrumUnmixerOptions& options) {
  return {"spectrum_unmixer", Record::of(options).dump()};
}

Recipe projection_classifier_recipe(const ProjectionOptions& options) {
  return {"projection_classifier", Record::of(options).dump()};
}

Recipe projection_reconstructor_recipe(const ProjectionOptions& options) {
  return {"projection_reconstructor", Record::of(options).dump()};
}

Recipe sensor_cascade_recipe(const SensorClassifierOptions& fixed, const CascadeOptions& options) {
  return {"sensor_cascade",
          Record::of(WithCascade<SensorClassifierOptions>{fixed, options}).dump()};
}

Recipe spectrum_cascade_recipe(const SpectrumOptions& fixed, const CascadeOptions& options) {
  return {"spectrum_cascade", Record::of(WithCascade<SpectrumOptions>{fixed, options}).dump()};
}

}  // namespace fewsense
