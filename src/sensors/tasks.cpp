#include "sensors/tasks.hpp"

#include "sensors/options.hpp"
#include "sensors/reduced_decoder.hpp"

namespace fewsense {

std::vector<Task> sensor_tasks() {
  using namespace sensors;
  return {{"sensor_classifier", Question::label, "n_sensors", "sspoc",
           fit_with<SensorClassifierOptions, design_sensor_classifier>,
           read_sensor_decoder<ClassDecoder>},
          {"sensor_regressor", Question::targets, "n_sensors", "",
           fit_with<SensorRegressorOptions, design_sensor_regressor>,
           read_sensor_decoder<ValueDecoder>},
          {"sensor_reconstructor", Question::field, "n_sensors", "qr",
           fit_with<SensorReconstructorOptions, design_sensor_reconstructor>,
           read_sensor_decoder<ValueDecoder>}};
}

}  // namespace fewsense
