// How a sensor decoder's models share the bytes that `max_decoder_bytes` leaves them. The shares
// are fixed beforehand, so any blend fits, and what is judged on held-out rows is what is kept.
#pragma once

#include "pipeline/decoder_size.hpp"
#include "sensors/readings.hpp"

namespace fewsense::sensors {

/// What is left for the models of some inputs.
struct ModelRoom {
  Index bytes = any_room;
  Index n_inputs = 0;
};

/// The most that each model may have. With no centres there is room for no forest either.
struct ClassSizes {
  Index n_units = 0;
  Index n_centres = 0;
  Index forest_bytes = 0;
  /// Whether boosted trees and the large network fit too.
  bool holds_every_model = false;
};

struct ValueSizes {
  /// The patterns of which the answer is a sum, and whether they are all that a line can use.
  Index n_components = 1;
  bool holds_line = false;
  Index n_centres = 0;
  Index forest_bytes = 0;
};

struct Room {
  Index bytes = any_room;
  /// The length of a pattern, where the answer is targets or a field.
  Index n_outputs = 0;
  /// The second pipeline of a series pays for its own guards.
  bool includes_guards = false;

  bool holds_ranks(Index n_readings) const;
  /// Whether it holds the stage that picks the readings in use.
  bool holds_picks(Index n_readings, Index n_in_use) const;
  ModelRoom left_by(const Readings& readings, bool ranked) const;
  ModelRoom left_by(Index n_readings) const;
  ValueSizes for_values(ModelRoom left, Index n_modes) const;
  /// The part for rows without times, which a series seldom has to decode.
  Room for_rows_alone(Index n_readings, Index n_modes) const;
};

ClassSizes class_model_sizes(ModelRoom left, Index n_classes);

}  // namespace fewsense::sensors
