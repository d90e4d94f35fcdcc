#include "sensors/room.hpp"

#include <algorithm>

#include "sensors/settings.hpp"

namespace fewsense::sensors {
namespace {

/// 25 knots and their scores.
constexpr Index rank_bytes = 400;
/// Less holds only trees of a few rows.
constexpr Index least_forest_bytes = 4096;

/// A pattern, and a line's weights for its amount.
Index component_bytes(Index n_inputs, Index n_outputs) {
  return layer_bytes(0, n_outputs) + linear_bytes(n_inputs, 1);
}

}  // namespace

bool Room::holds_ranks(Index n_readings) const { return 2 * rank_bytes * n_readings <= bytes; }

bool Room::holds_picks(Index n_readings, Index n_in_use) const {
  return 4 * linear_bytes(n_readings, n_in_use) <= bytes;
}

ModelRoom Room::left_by(Index n_readings) const {
  return {bytes - (includes_guards ? guard_bytes(n_readings, n_outputs) : 0), n_readings};
}

ModelRoom Room::left_by(const Readings& readings, bool ranked) const {
  const Index n_readings = readings.values.cols();
  const Index n_in_use = std::ssize(readings.in_use);
  return {left_by(n_readings).bytes - (ranked ? rank_bytes * n_readings : 0) -
              linear_bytes(n_readings, n_in_use),
          n_in_use > 0 ? n_in_use : n_readings};
}

// A network does most with few bytes, so it comes first, and trees least.
ClassSizes class_model_sizes(ModelRoom left, Index n_classes) {
  const auto [room, n] = left;
  ClassSizes sizes{units_within(room, any_room, n, n_classes)};
  const auto network_bytes = [&](const NetworkSettings& plan) {
    return layer_bytes(left.n_inputs, plan.hidden_units) +
           layer_bytes(plan.hidden_units, n_classes);
  };
  const Index network = network_bytes(settings.networks.front());
  // A blend may also have a line, and one more that takes out the priors.
  const Index rest = room - network - layer_bytes(n, n_classes) - linear_bytes(n, n_classes);
  sizes.n_centres = centres_within(rest - rest / 4, settings.most_class_centres, n, n_classes);
  sizes.forest_bytes = rest - radial_basis_bytes(n, sizes.n_centres, n_classes);
  sizes.holds_every_model =
      sizes.forest_bytes >= settings.boosting_bytes + network_bytes(settings.large_network);
  return sizes;
}

ValueSizes Room::for_values(ModelRoom left, Index n_modes) const {
  const auto [room, n] = left;
  const Index component = component_bytes(n, n_outputs);
  const Index n_linear = std::min(n + 1, n_modes);
  if (room < n_linear * component) return {std::max<Index>(1, room / component)};
  // An eighth is kept for the model of the noise. A kernel's further patterns may take half.
  Index spare = (room - n_linear * component) / 8 * 7;
  const Index n_components = std::min(n_modes, n_linear + spare / 2 / component);
  spare += linear_bytes(n, n_components) - (n_components - n_linear) * component;
  const Index n_centres = centres_within(spare, settings.most_centres, n, n_components);
  spare -= radial_basis_bytes(n, n_centres, n_components);
  // Trees answer for every mode.
  const bool holds_forest = n_components == n_modes && spare >= least_forest_bytes;
  return {n_components, true, n_centres, holds_forest ? spare : 0};
}

Room Room::for_rows_alone(Index n_readings, Index n_modes) const {
  const Index line = std::min(n_readings + 1, n_modes) * component_bytes(n_readings, n_outputs);
  return {std::min(bytes, line + (bytes - line) / 4), n_outputs};
}

}  // namespace fewsense::sensors
