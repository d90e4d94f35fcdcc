#include "sensors/tasks.hpp"

#include "sensors/options.hpp"
#include "sensors/reduced_decoder.hpp"

namespace fewsense {

std::vector<Task> sensor_tasks() {
  using namespace sensors;
  return {{.name = "sensor_classifier",
           .family = "sensors",
           .question = Question::label,
           .measures = Measurements::Kind::sensors,
           .options = describe_options<SensorClassifierOptions>(),
           .gain_unit = "share of the class's entropy",
           .published_method = "sspoc",
           .published_needs_no_size = true,
           .fit = fit_with<SensorClassifierOptions, design_sensor_classifier>,
           .read_decoder = read_sensor_decoder<ClassDecoder>},
          {.name = "sensor_regressor",
           .family = "sensors",
           .question = Question::targets,
           .measures = Measurements::Kind::sensors,
           .options = describe_options<SensorRegressorOptions>(),
           .gain_unit = "share of the variance",
           .fit = fit_with<SensorRegressorOptions, design_sensor_regressor>,
           .read_decoder = read_sensor_decoder<ValueDecoder>},
          {.name = "sensor_reconstructor",
           .family = "sensors",
           .question = Question::field,
           .measures = Measurements::Kind::sensors,
           .options = describe_options<SensorReconstructorOptions>(),
           .gain_unit = "share of the variance",
           .published_method = "qr",
           .fit = fit_with<SensorReconstructorOptions, design_sensor_reconstructor>,
           .read_decoder = read_sensor_decoder<ValueDecoder>}};
}

}  // namespace fewsense
