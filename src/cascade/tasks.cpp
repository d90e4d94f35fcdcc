#include "cascade/tasks.hpp"

#include "cascade/sensor_decoder.hpp"
#include "cascade/sensor_design.hpp"
#include "cascade/spectra_stepper.hpp"
#include "fewsense/sensor_cascade.hpp"
#include "pipeline/format_1.hpp"
#include "sensors/options.hpp"

namespace fewsense {

std::vector<Task> cascade_tasks() {
  return {{.name = "sensor_cascade",
           .family = "sensors",
           .question = Question::label,
           .measures = Measurements::Kind::sensors,
           .options = describe_options<CascadeOptions>(),
           .fixed_task = "sensor_classifier",
           .gain_unit = "share of the class's entropy",
           .fit = fit_cascade_with<SensorClassifierOptions, design_sensor_cascade>,
           .read_decoder = cascade::SensorCascade::read,
           .migrate_format_1 = format_1::migrate_decoder<cascade::SensorCascade::migrated>,
           .refit = cascade::refit_sensor_cascade},
          {.name = "sensor_regressor_cascade",
           .family = "sensors",
           .question = Question::targets,
           .measures = Measurements::Kind::sensors,
           .options = describe_options<CascadeOptions>(),
           .fixed_task = "sensor_regressor",
           .gain_unit = "share of the variance",
           .fit = fit_cascade_with<SensorRegressorOptions, design_sensor_regressor_cascade>,
           .read_decoder = cascade::SensorCascade::read,
           .refit = cascade::refit_sensor_cascade},
          {.name = "spectrum_cascade",
           .family = "spectra",
           .question = Question::label,
           .measures = Measurements::Kind::masks,
           .options = describe_options<CascadeOptions>(),
           .fixed_task = "spectrum_classifier",
           .fit = fit_cascade_with<SpectrumOptions, design_spectrum_cascade>,
           .read_decoder = spectra::SpectrumStepper::read,
           .migrate_format_1 = spectra::migrate_cascade,
           .refit = spectra::recalibrate_cascade}};
}

}  // namespace fewsense
