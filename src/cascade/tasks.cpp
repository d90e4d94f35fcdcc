#include "cascade/tasks.hpp"

#include "cascade/sensor_decoder.hpp"
#include "cascade/spectra_stepper.hpp"
#include "fewsense/sensor_cascade.hpp"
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
           .read_decoder = cascade::SensorCascade::read},
          {.name = "spectrum_cascade",
           .family = "spectra",
           .question = Question::label,
           .measures = Measurements::Kind::masks,
           .options = describe_options<CascadeOptions>(),
           .fixed_task = "spectrum_classifier",
           .fit = fit_cascade_with<SpectrumOptions, design_spectrum_cascade>,
           .read_decoder = spectra::SpectrumStepper::read}};
}

}  // namespace fewsense
