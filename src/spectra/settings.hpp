#pragma once

// The numbers of the default method for spectra. None is an option: docs/methods/spectra.md gives
// the ideas, and each field here its reason.

#include <array>

#include "fewsense/matrix.hpp"

namespace fewsense::spectra {

struct Settings {
  /// What an ordinary bench instrument does, as standard deviations.
  struct Bench {
    /// In 1/cm. Daily calibration holds the axis to a wavenumber or two.
    double shift = 1.5;
    /// A full width in 1/cm: a slit or focus somewhat unlike that of the references.
    double blur = 5;
    /// At the ends of the axis: what an intensity correction leaves.
    double tilt = 0.07;
    /// In seconds, as of a silicon photon counter. It is allowed for, but not corrected.
    double dead_time = 25e-9;
    /// A classifier's baseline, as a share of the signal: that of a clean sample in clean glass.
    double fluorescence_level = 0.06;
    /// The lowest degree that can make a hump.
    Index fluorescence_degree = 2;
  } bench;

  struct Drift {
    /// The shift at the ends less that in the middle, over `shift`: calibrations bend as well.
    double stretch = 0.3;
    /// The standard deviation of each of a baseline's coefficients, over its mean.
    double baseline_variation = 1.5;
    /// How far each edge of a mask is out on its own, over `shift`. Bins hide where in them a
    /// sharp line lies, so no common shift describes a mask that cuts through one.
    double edge_jitter = 0.6;
    /// The relative error of a reading that nothing else explains.
    double spread = 0.003;
    /// A data sheet's dead time is good to about this fraction.
    double dead_time_error = 0.2;
    /// What remains of the drift once standards have been measured: that from day to day.
    double left_after_calibration = 1.0 / 3;
  } drift;

  struct Samples {
    /// Unless it is stated, brightness has a gamma of this shape, as in the published experiment.
    double brightness_shape = 10;
    /// The share of samples that are far from it, so that their ratios decide.
    double odd_brightness_share = 0.05;
    /// The share whose drift and scatter are `unusual_factor` times as great. Heavy tails keep
    /// probabilities honest and good samples named where the model is too tight.
    double unusual_share = 0.05;
    double unusual_factor = 3;
    /// The relative error of a reading that the test of fit allows.
    double tolerance = 0.03;
    /// The same for an unmixer whose effects already allow for the drift.
    double tolerance_beside_drift = 0.015;
    /// A sample this many times brighter or dimmer than planned fits nothing.
    double brightness_range = 100;
    /// A reading this many times any planned sample's whole count, and most of the other readings,
    /// is impossible.
    double impossible_factor = 100;
  } samples;

  struct Strangers {
    /// Enough to surround ten references as a few masks see them, and still decode in microseconds.
    Index n_in_decoder = 256;
    /// Every step of a cascade weighs them all.
    Index n_in_cascade = 128;
    /// The search for masks slows with the square of their number.
    Index n_in_search = 24;
    /// How far references are moved, as a share of the bins: from about one line's width to the
    /// distance between neighbouring groups of lines.
    double least_move = 0.008;
    double most_move = 0.125;
    /// The shares of them that are blends of two references, and that are relatives of one.
    double blended_share = 0.2;
    double related_share = 0.5;
    /// A relative is made in regions about as wide as a group of lines. These shares of them come
    /// from another reference and are moved, and the log of each one's strength varies this much.
    Index n_regions = 12;
    double borrowed_share = 0.25;
    double moved_share = 0.5;
    double strength_variation = 0.5;
    /// One that is nearer to a reference than this share of the median distance is no stranger.
    double least_distance = 0.2;
    /// The relative error of their counts, so that each stands for its neighbourhood.
    double spread = 0.1;
    /// The most of the good samples that the guard may refuse.
    double refusal_rate = 0.04;
    /// The log likelihood ratio over the strangers that always earns a name, so that more light
    /// refuses fewer good samples.
    double ample_evidence = 0.5;
    /// Less light gives less evidence. So for samples over twice as dim as planned the threshold
    /// falls, by this much for each factor of e, to that which suits the dimmest light.
    double evidence_per_dimming = 1.3;
    double dim_evidence = -1.7;
    /// Their weight in the error bound, where a rival class has 1.
    double weight_in_search = 0.05;
    /// An unmixer's spare masks look for this much of a stranger, as a share of a typical amount.
    double contaminant_amount = 0.3;
    /// A whole one needs about this many photons to be seen.
    double contaminant_photons = 2000;
    /// The log of the factor in variance that is worth paying to catch them all.
    double contaminant_weight = 2;
    /// The misfit at which about half are caught.
    double contaminant_misfit = 40;
  } strangers;

  struct Replicates {
    /// Each costs a whole design.
    int n_folds = 3;
    /// The same for calibration mixtures, which are too few to spare a third.
    int n_mixture_folds = 5;
    /// Real classes are lumpy, so each keeps its replicates, or this many means of similar ones.
    Index most_clusters = 16;
    /// Their scatter is shrunk towards that of photon noise as if by this many more of them, since
    /// masks that were fitted to it make its narrow directions too narrow.
    double shrinkage = 20;
    /// The least variance about each of those, as a share of that about their class's mean.
    double least_bandwidth = 0.05;
    /// Where held-out replicates of two classes are confused in any light, some samples of one lie
    /// deep within the other. An answer keeps this share of that confusion as its least doubt.
    double lasting_doubt = 0.2;
    /// The directions of their scatter that a decoder keeps. Its cost grows with the cube.
    Index n_class_directions = 8;
    Index n_mixture_directions = 20;
  } replicates;

  struct Calibration {
    /// An instrument that needs calibrating may have drifted this many standard deviations.
    double drift_factor = 3;
    /// How far a mean count may be from its prediction: relative to itself, and to the mean of all
    /// references through that mask.
    double own_error = 0.1;
    double common_error = 0.02;
    /// Standards beyond one for each substance that it takes to show how samples scatter.
    Index least_repeats = 8;
  } calibration;

  struct Search {
    /// Finer bands cost time and gain nothing until the last descent.
    Index n_bands = 256;
    /// The gain in the log loss at which a descent over those bands stops.
    double tolerance = 1e-3;
    /// Each stage keeps the better half of the starts, and doubles their kicks.
    Index n_starts = 16;
    int n_stages = 3;
    /// In the first stage, for each mask and one more.
    double kicks_per_mask = 4;
    /// The same where starts are relaxed, which does most of the kicks' work.
    double relaxed_kicks_per_mask = 0.5;
    /// Kicks times the multiplications in one loss, so that a search takes about a second.
    double effort = 1e7;
    /// Where the instrument drifts, each start first takes this many steps of Adam on grey masks.
    Index n_grey_steps = 300;
    double grey_rate = 0.05;
    /// The last push towards black and white, in steps.
    double hardening = 2;
    /// The spectra that masks are designed for, in all; a class has one at least.
    Index n_references = 48;
    /// The effects that an unmixer's masks are designed against.
    Index n_effects = 40;
    /// The bound on the error is loose where errors are common, so masks are planned for these
    /// multiples of the exposure in turn, until the error is below `common_error`.
    std::array<double, 3> exposure_factors{1.5, 4, 12};
    double common_error = 0.05;
    /// The spread of each amount about its typical value, over that value.
    double amount_variation = 0.5;
  } search;

  struct Simulation {
    /// These give an error of 1% to within a thirtieth of itself.
    Index n_trials = 100'000;
    /// Multiplications for each trial, beyond which there are fewer trials, down to `least_trials`.
    double affordable_cost = 4e3;
    double least_trials = 2000;
  } simulation;

  struct Cascade {
    /// A step aims to move the odds by this many nats. Shorter ones would save under a tenth.
    double nats_in_step = 0.1;
    /// A step that moves the odds by x nats wastes about this times x of its exposure.
    double waste_per_nat = 0.5;
    /// The least weight of the other classes when a mask is chosen. Information alone seeks what
    /// would overturn the leader; this keeps some interest in what would confirm it.
    double least_doubt_weighed = 0.1;
    /// Every run ends, whatever the readings.
    double max_steps = 2000;
    /// Without `max_cost`, a run may cost this many times the dearest trial run.
    double cost_cap_factor = 20;
    /// A stranger's rates are a guess, so its brightness never gets a sharper gamma than this.
    double stranger_shape = 30;
    /// It forgoes what it would gain from references that are wrong by this fraction.
    double reference_error = 0.1;
    /// A name needs counts that favour it over the strangers by this factor.
    double confirming_evidence = 50;
    /// Counts that favour the strangers by this factor end the run. By Ville's inequality, those of
    /// a known class do so in at most one run of as many.
    double refusing_evidence = 14;
    double closed_set_refusing_evidence = 1e6;
    /// The relative error of one step's count, which keeps a long step from seeming too precise.
    double spread = 0.1;
    /// Rounds of trial runs that improve the bank, and its masks for each class, within bounds.
    int n_rounds = 4;
    Index masks_per_class = 25;
    Index least_masks = 64;
    Index most_masks = 400;
    Index n_bands = 512;
    /// Runs that set and score the rule for stopping. Counting mistakes takes more of them than
    /// summing the posterior's own chances of one.
    double n_runs = 5000;
    double n_counted_runs = 20'000;
    /// A rate that is read for calibrating is taken to be as precise as this many counts.
    double calibration_counts = 1e4;
    /// References times masks, beyond which there are fewer runs.
    double affordable_rates = 1e4;
  } cascade;
};

inline constexpr Settings settings;

}  // namespace fewsense::spectra
