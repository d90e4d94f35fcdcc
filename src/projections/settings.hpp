#pragma once

#include "learning/network.hpp"

namespace fewsense::projections {

/// The default method's numbers.
struct Settings {
  /// Training would gain little from more rows.
  Index most_rows = 20'000;
  /// Each fold repeats the training, so they stop at the rows that tell candidates roughly apart.
  Index enough_held_out = 200;
  /// Classes are often told apart by modes too weak to matter to a reconstruction.
  Index modes_for_classes = 256;
  Index modes_for_signals = 128;
  /// Where only the leading modes are wanted, these more make them exact in one round.
  Index spare_modes = 40;
  /// The modes and the rows' scores together, which finding them needs several times over.
  Index most_space_cells = 4'000'000;
  /// Standardised columns are tried too if those that tell the classes apart have less than this
  /// share of the mean variance, for the modes would then pass them over.
  double least_telling_variance = 0.3;

  /// The network has a hidden unit for every four rows, within these bounds.
  Index least_hidden = 32;
  Index most_hidden = 128;
  /// A step for every two rows, within these bounds. A signal's network only corrects a line.
  Index least_steps_for_classes = 400;
  Index least_steps_for_signals = 100;
  Index most_steps = 2000;
  /// Many classes in few dimensions are slow to untangle, and get three times as many, up to this.
  Index most_crowded_steps = 3000;
  /// Classifiers that train this long rank, and are calibrated, as they would be in the end.
  Index most_trial_steps = 700;
  TrainingSchedule for_classes{"training the decoder", 0, 0.02, 0.05};
  TrainingSchedule for_signals{"training the decoder", 0, 0.01, 0.2};
  /// The projections move more slowly than the decoder that has to follow them.
  double encoder_rate = 0.003;
  /// Signals that are only Gaussian leave a network nothing to learn, which shows by this step.
  Index pilot_steps = 250;
  /// The share of the training error that it sheds even then, in each pass and at most.
  double memorised_in_a_pass = 0.004;
  double most_memorised = 0.1;
};

constexpr Settings settings;

}  // namespace fewsense::projections
