#include "cascade/tasks.hpp"

#include "cascade/sensor_decoder.hpp"
#include "cascade/spectra_stepper.hpp"
#include "fewsense/sensor_cascade.hpp"
#include "sensors/options.hpp"

namespace fewsense {

std::vector<Task> cascade_tasks() {
  return {{.name = "sensor_cascade",
           .question = Question::label,
           .count_option = "n_sensors",
           .fit = fit_cascade_with<SensorClassifierOptions, design_sensor_cascade>,
           .read_decoder = cascade::SensorCascade::read},
          {.name = "spectrum_cascade",
           .question = Question::label,
           .count_option = "n_masks",
           .fit = fit_cascade_with<SpectrumOptions, design_spectrum_cascade>,
           .read_decoder = spectra::SpectrumStepper::read}};
}

}  // namespace fewsense
