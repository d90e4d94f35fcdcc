#pragma once

#include "fewsense/matrix.hpp"

namespace fewsense::cascade {

/// The numbers that shape a cascade of sensors. Those under "stepping" decide how a saved design
/// runs, so they are part of the file's format.
struct SensorCascadeSettings {
  // Stepping.

  /// No class is truly Gaussian, and certainty would end the search, so each is a Student's t with
  /// these degrees of freedom, whose log-likelihood counts this much.
  double degrees_of_freedom = 8;
  double tempering = 0.7;
  /// A class that is less likely is dropped for the rest of a run, which saves its updates.
  double least_probability = 1e-6;
  /// Differences in spread count for little, since they are often only a few outliers.
  double spread_weight = 0.1;
  /// A latent class that is less likely than this would not change which sensor is best.
  double least_latent_probability = 1e-4;
  /// After so many readings few latent classes are left, and they know only their own rows.
  Index latent_depth = 20;

  // Sizes, which bound the time of a step, the file and the memory of a fit.

  Index most_sensors = 1024;
  Index most_run_steps = 128;
  /// Later readings no longer update the models of the classes.
  Index most_depth = 40;
  Index most_gaussian_numbers = 4'000'000;
  Index most_latent_bytes = 1'000'000;
  Index most_latent_classes = 1000;
  Index most_rows = 50'000;
  Index most_cells = 4'000'000;
  /// A bundle's sensors cost at least this many switches, so that switching is a third at most.
  double switches_in_bundle = 2;

  // The Gaussians.

  /// Each class borrows from the pooled covariance a row for each sensor, and this share of its
  /// own number of rows.
  double borrowed_share = 0.2;
  /// Times the geometric mean of the eigenvalues, so that strongly correlated readings, such as
  /// neighbouring bands, keep their small differences.
  double ridge = 0.15;

  // The latent classes.

  /// A few sensors must each be read finely; among many, coarse levels are better estimated.
  Index least_levels = 4;
  Index most_levels = 8;
  Index levels_of_all_sensors = 1000;
  /// Runs from different starts overlap, which is smoother than one run with all their classes.
  Index n_starts = 4;
  Index most_in_a_mixture = 50;
  Index rows_per_latent_class = 4;
  /// More rounds gained nothing.
  int n_rounds = 6;
  /// Sensors repeat each other, so a row counts as this many independent ones at most.
  double independent_sensors = 30;
  /// Each latent class borrows this many rows from its whole class.
  double borrowed_rows = 0.3;
  /// A reading could as well have fallen just across a cut, into the next level.
  double level_blur = 0.1;

  // The network.

  /// Small tables are run through again, with this share of the sensors dead for variety.
  Index least_episodes = 2000;
  Index most_repeats = 4;
  double dead_share = 0.02;
  Index most_episodes = 12'000;
  Index checkpoints_per_episode = 8;
  /// They crowd the early steps, where answers change fastest, unless runs often end at a cap.
  double uncapped_power = 1.5;
  double capped_power = 0.8;
  /// The standard deviation added to each whitened input. A target needs finer inputs than a class.
  double class_input_noise = 0.2;
  double target_input_noise = 0.05;
  /// The input for the share that was read must stand well above that noise.
  double share_input_scale = 6;
  /// The fixed design's share in the labels, which tells the network which rows are doubtful.
  float class_distillation = 0.25F;
  /// Its share in the targets, from which it has taken most of the noise.
  double target_distillation = 0.75;
  double weight_decay = 0.05;
  /// A step for each row, and a hidden unit for every four, within these.
  Index least_steps = 400;
  Index most_steps = 4000;
  Index least_hidden = 32;
  Index most_hidden = 128;
  /// A regressor's rows are cut into classes by their targets, for the choice of sensors.
  Index most_strata = 16;
  Index least_stratum_rows = 15;

  // Held-out rows.

  /// They fix an accuracy to about 0.01.
  Index enough_held_out = 1500;
  /// Policies differ most in their first steps, so they are compared after no more than these.
  Index compared_steps = 16;
  /// The early, middle and late steps are calibrated apart, if there are the rows for it.
  Index n_bands = 3;
  Index least_rows_for_bands = 400;
  /// Counting right answers alone would leave the choice of a rule to a handful of rows, so this
  /// share of an answer's credit is for agreeing with all the sensors.
  double trust_in_all_sensors = 0.7;
  /// The accuracy that stopping early may lose, and that the pool may lose to a fixed design within
  /// the cap, each with a standard error to spare.
  double stopping_tolerance = 0.001;
  double pool_tolerance = 0.005;
  /// Losing more to the cap earns a warning.
  double notable_loss = 0.01;
  /// For the last two, a rise of 10% in a regressor's squared error is as 0.01 of accuracy.
  double accuracy_per_squared_error = 0.1;
  /// The rise that stopping early may cause. Two good regressors differ by about this much.
  double squared_error_tolerance = 0.05;
  /// The standard errors in the two bounds on an error rate, and the errors that the second borrows
  /// from the probabilities. They keep about 99 promises in 100.
  double counted_quantile = 1.35;
  double foretold_quantile = 2.5;
  double foretold_errors = 3;
  /// A sample left unsure counts as much as reading this many in full.
  double unsure_cost = 10;
  /// How finely rules are tried.
  double widening_step = 1.03;
  Index n_thresholds = 100;
  Index n_confidences = 26;
  /// Each part is scored under the rule that the others choose.
  Index n_parts = 10;
};

constexpr SensorCascadeSettings settings;

}  // namespace fewsense::cascade
