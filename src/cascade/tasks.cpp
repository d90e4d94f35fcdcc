#include "cascade/tasks.hpp"

#include "cascade/sensor_decoder.hpp"
#include "cascade/spectra_stepper.hpp"
#include "fewsense/sensor_cascade.hpp"
#include "pipeline/format_1.hpp"
#include "sensors/options.hpp"

namespace fewsense {

namespace {

Record migrated_sensor_cascade(const Record& old) {
  Record decoder = old;
  decoder.set("fixed", format_1::sensor_decoder(old.at("fixed")));
  return decoder;
}

}  // namespace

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
           .migrate_format_1 = format_1::migrate_decoder<migrated_sensor_cascade>},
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
