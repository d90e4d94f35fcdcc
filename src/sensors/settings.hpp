#pragma once

#include <array>

#include "learning/forest.hpp"
#include "learning/kernel_machine.hpp"

namespace fewsense::sensors {

struct PruningSettings {
  Index hidden_units = 128;
  /// The inputs' covariance is inverted, so no more than this many start.
  Index most_columns = 1024;
  Index rounds = 30;
  /// Each round trains for this many passes over the rows, within these numbers of steps.
  double passes = 2;
  Index least_steps = 12;
  Index most_steps = 60;
  /// The first round, which starts from nothing, is this many times as long.
  Index first_round_factor = 4;
  double learning_rate = 0.004;
  double weight_decay = 0.3;
  /// The deviation of noise on the standardised inputs. It stops the network from relying on small
  /// differences between columns.
  double noise = 0.3;
  /// After a round each input's weights lose this share of the mean length of them all, which
  /// leaves one of two alike columns to do the work of both.
  double group_penalty = 0.15;
  /// In standard deviations. A column that is nearly always 0 must not look precise.
  double clip = 4;
};

struct NetworkSettings {
  double weight_decay = 0.05;
  /// The readings are whitened by their covariance within classes, with this share of each variance
  /// added. The more it is, the more the jitter is like each sensor's own noise.
  double shrinkage = 3e-3;
  /// Jitter stands in for the rows that are lacking, so its deviation is this times the root of the
  /// inputs for each row.
  double jitter = 1;
  double learning_rate = 0.04;
  /// It sees each row about this often, within the bounds on its steps.
  double passes = 25;
  Index hidden_units = 128;
};

struct TreeSearchSettings {
  /// Beyond this many columns one makes too little difference to be told from chance.
  Index most_columns = 32;
  Index most_rows = 4000;
  /// The kernel machine that judges a design is small, since it is fitted about `most_fits` times.
  Index n_centres = 192;
  /// Fewer rows get fewer centres, but each class needs some.
  Index rows_for_a_centre = 12;
  Index centres_for_an_output = 8;
  Index most_fits = 150;
  /// It takes the best of these for the design that the search starts from.
  std::array<double, 2> whitenings{0, 0.5};
  std::array<double, 2> sharpnesses{1, 4};
  /// At each step it judges this many of the devices with the greatest gains.
  Index n_judged = 5;
  int most_sweeps = 3;
  /// One tree for each: a leaf has up to this share of the rows.
  std::array<double, 3> leaf_shares{1, 0.2, 0.05};
  /// A leaf's slope is shrunk as if by this many more rows, so that a few cannot decide.
  double slope_rows = 10;
};

struct SurvivalSettings {
  /// Only this many of the worst losses of each size are followed up, and asked for their gains.
  Index n_worst = 6;
  /// They are combined as a mean of this power. The worst alone would reward no spare for one
  /// sensor while another was as badly needed.
  double power = 16;
};

/// The default method's numbers.
struct Settings {
  /// More rows than this no longer change which of them a few columns should be.
  Index most_rows = 50'000;
  /// A pool's covariances are known well enough from this many.
  Index most_pool_rows = 10'000;
  /// Held-out rows that tell candidates apart to about a point of accuracy.
  Index enough_held_out = 600;
  /// A fold repeats the search, so only as many are used as read this many cells between them.
  Index most_tuning_cells = 100'000'000;
  /// With known noise, rows are read again and again until there are about this many.
  Index noisy_rows = 4000;

  /// The search's regularisers, from columns that are nearly exact to those that are mostly noise:
  /// shares of the variance within classes, and of a column's whole variance.
  std::array<double, 5> class_nuggets{1e-3, 1e-2, 0.1, 0.4, 1.2};
  std::array<double, 6> value_nuggets{1e-9, 1e-6, 1e-4, 3e-3, 0.03, 0.3};
  /// Screening only has to keep whatever a search with any other nugget might choose.
  double screening_nugget = 0.02;
  /// A design from a fold with this many rows is as good as one from them all would be.
  Index rows_that_suffice = 6000;
  /// Rows times devices in which what is lost without each device is tried.
  Index loss_trials = 5000;
  /// More classes than this are screened by random codes, not by an indicator each.
  Index most_class_codes = 32;

  /// Grids of two and three columns are tried if all of them take no more than this many cells.
  double most_grid_cells = 3e7;
  /// With fewer training rows, a search that assumes little finds mostly luck.
  Index least_nonlinear_rows = 500;
  PruningSettings pruning;
  TreeSearchSettings tree_search;
  SurvivalSettings survival;

  /// Each try at leaving out spare readings keeps this share of them.
  double share_kept_in_use = 0.75;
  /// Readings are put in order of use from this many rows, with this share of noise in each.
  Index most_ordering_rows = 3000;
  double ordering_nugget = 0.01;

  /// A column is skewed if its skewness is beyond this, or heavy-tailed by its kurtosis. Normal
  /// scores are tried only then: they cost a sort, and blur a column that needs none.
  double least_skewness = 1;
  double least_kurtosis = 5;
  /// The search sees normal scores if they explain this many times what the raw columns do.
  double gain_from_ranks = 1.1;

  /// For the discriminant, shares of each variance within classes.
  std::array<double, 4> shrinkages{0.5, 0.1, 0.01, 1e-4};
  /// The first suits intricate boundaries, and the second classes that overlap.
  std::array<NetworkSettings, 2> networks{{{}, {.weight_decay = 0.4, .shrinkage = 1, .jitter = 3}}};
  /// So much jitter lets a blend's network be wider and train for longer without overfitting.
  NetworkSettings large_network{.weight_decay = 0.2,
                                .shrinkage = 1,
                                .jitter = 3,
                                .learning_rate = 0.02,
                                .passes = 80,
                                .hidden_units = 256};
  Index least_steps = 300;
  Index most_steps = 3000;
  double logistic_rate = 0.1;

  /// Kernel machines and forests take time and space for each class.
  Index most_nonlinear_classes = 100;
  Index most_model_rows = 20'000;
  Index rows_for_a_centre = 20;
  /// The pilots that judge a design cost about as much as one linear search.
  KernelSettings pilot_kernel{.n_centres = 192, .hinge_steps = 4};
  Index pilot_trees = 24;
  /// A classifier's kernel is tuned on a small machine: first how far to whiten the readings, then
  /// pairs of a sharpness and a ridge, from smooth boundaries through noisy to intricate ones.
  KernelSettings small_kernel{.n_centres = 448, .hinge_steps = 6};
  std::array<double, 3> kernel_whitenings{0, 0.25, 0.5};
  std::array<std::array<double, 2>, 4> kernel_widths{
      {{0.6, 0.01}, {2, 0.4}, {6, 0.05}, {20, 0.03}}};
  /// Doubling the centres gains up to a point of accuracy with many sensors, for four times the
  /// work, which is rows x centres².
  Index tried_centres = 1024;
  Index most_class_centres = 2048;
  double most_kernel_work = 2e10;
  ForestSettings forest;
  BoostingSettings boosting;
  /// Boosting takes time for each class, and with more of them it added nothing to a blend.
  Index most_boosted_classes = 5;
  /// Under a cap on the decoder's size, it is tried only if this holds it beside a whole forest.
  Index boosting_bytes = 2'000'000;
  /// A blend's weights are shares of at most this many votes. A few hundred rows could fix no
  /// finer.
  int blend_votes = 6;
  int pilot_votes = 3;
  /// The share of a blend's loss that each of its members must save.
  double member_cost = 0.003;
  /// A regressor's forest stores each row's targets, so they must be few. It gets one of these
  /// shares of the answer.
  Index most_forest_targets = 16;
  std::array<double, 3> forest_shares{0.3, 0.6, 1};

  /// The kernel's exponent at the readings' whole variance, from nearly quadratic to local.
  std::array<double, 3> sharpnesses{0.02, 0.2, 1.0};
  /// Centres of the kernel. A pilot with few costs a twentieth as much, and shows if more could
  /// win.
  Index most_centres = 256;
  Index pilot_centres = 48;
  /// A nonlinear pilot must save this share of a linear model's loss to be followed up. With many
  /// rows even less is clear, but is not worth several times the work.
  double least_pilot_gain = 0.01;
  /// Only a model that saves this share has its kernel's width, the readings in use and the search
  /// tried again for its sake.
  double large_gain = 0.1;
  Index most_kernel_rows = 10'000;
  /// Later rows of a series may be stronger than any before, which a line takes in its stride and a
  /// kernel that fits every wiggle does not. So its held-out rows are first made this much
  /// stronger.
  double series_growth = 1.02;
  /// Readings are curved if a kernel has less than this share of a line's error. Then each of up to
  /// `most_predictors` readings gets a kernel of its own, with fewer centres, for when it is dead.
  double curved_share = 0.5;
  Index most_predictors = 32;
  Index predictor_centres = 96;
  /// Up to this many targets each get their own model of how their noise varies.
  Index most_noise_models = 8;
  /// Its few numbers are fixed well by this many rows.
  Index most_noise_rows = 4000;
  /// With fewer rows than this, the deviations need the errors of every fold.
  Index rows_for_every_fold = 4000;

  /// A decoder relates each reading to every other up to this many. More are first reduced to modes
  /// and, unless they are a field, to some single columns, which the modes may miss.
  Index most_related_readings = 256;
  Index table_modes = 64;
  Index table_columns = 32;
  Index field_modes = 32;
};

constexpr Settings settings;

}  // namespace fewsense::sensors
