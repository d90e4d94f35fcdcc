#pragma once

// What a fit found on the way to its design. A member that does not apply is empty.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// How well the sensors of a design from a model tell its modes apart.
struct ModeSummary {
  /// With Φ the modes at the sensors, over their noise if that is known: the log of det Φ Φᵀ, and
  /// the ratio of Φ's greatest singular value to its least.
  double log_determinant = 0;
  double condition_number = 0;
  /// modes x modes: the modal assurance criterion, or squared cosine, of each two at the sensors.
  Matrix assurance;
  /// The field's, by the model, if that says how much it varies.
  std::optional<double> relative_error;
};

/// Each list is in the order of `Measurements::sensors`.
struct SensorSummary {
  /// The rank of the device that each sensor belongs to, from 0.
  std::vector<Index> devices;
  /// Empty if no costs were given.
  std::vector<double> costs;
  /// SSPOC's s: columns x directions.
  Matrix weights;
  /// With a catalogue, its rows that are the design's `projections`.
  std::vector<Index> candidates;
  std::optional<ModeSummary> modes;
};

struct TopicModel {
  /// topics x columns, largest topic first. Each row sums to 1.
  Matrix components;
  /// Each topic's share of the counts.
  std::vector<double> shares;
  /// The rows' log-likelihood per count, before each pass.
  std::vector<double> log_likelihoods;
  /// False if it stopped at `max_passes`.
  bool converged = false;
  /// The last so many topics explain no count. They are the prior's, uniform and all alike.
  Index n_unused = 0;
};

/// A count classifier's accuracy on rows that were held out of a design like it, thinned to each
/// depth and with the stated spread of efficiencies.
struct DepthAccuracies {
  std::vector<double> depths;
  std::vector<double> accuracies;
  Index n_held_out = 0;
};

/// Each list has a value for each mask.
struct CountSummary {
  /// In the examples: its mean reading, and the share of them in which it reads anything.
  std::vector<double> mean_counts;
  std::vector<double> detected;
  /// The classes that it parts from the rest by reading higher, highest first.
  std::vector<std::vector<Index>> high_in;
  /// Of all the columns used, if costs were given.
  std::optional<double> cost;
  DepthAccuracies by_depth;
};

/// The designs that left replicates out, which `expected_error` tries again.
struct ReplicateFolds {
  /// folds x references: 1 where a fold was designed on the reference, or tried on it.
  Matrix trained;
  Matrix tested;
  /// (folds · references) x readings, and folds x readings: mean counts through each fold's masks.
  Matrix counts;
  Matrix dark;
  /// Each reference's class.
  std::vector<int> labels;
  /// The other tables of each fold's decoder, one below another. Folds that share their masks
  /// share one copy of all that depends on those.
  Matrix exposures;
  Matrix spreads;
  Matrix effects;
  Matrix strangers;
};

struct SpectrumSummary {
  /// A classifier's simulated error rate, and its confusion: true x named classes.
  std::optional<double> error_rate;
  Matrix confusion;
  /// For each class, 1 if those come from replicates that took no part in the design, and 0 if they
  /// could come only from the references themselves.
  std::vector<std::uint8_t> held_out;
  /// Pairs of classes that are often taken for each other.
  std::vector<std::vector<Index>> confusable;
  ReplicateFolds folds;
  /// An unmixer's typical amounts, and the Cramér-Rao bound there on each output's variance.
  std::vector<double> amounts;
  std::vector<double> variances;
  /// The sum of those bounds.
  std::optional<double> variance;
  /// Whether it was made from calibration mixtures, and not from pure spectra.
  bool from_mixtures = false;
  /// The light of a unit amount of each output, in the scaled spectra's units.
  std::vector<double> lights;
  /// The share of good samples that a classifier refuses, which its error rate includes.
  std::optional<double> refusal_rate;
  /// The share of simulated strangers that get a name or, for an unmixer, of samples with a typical
  /// amount of a contaminant that pass as fitting.
  std::optional<double> stranger_rate;
  /// A cascade's steps for a sample, on average.
  std::optional<double> mean_steps;
};

/// How a cascade fares on many samples.
struct CascadeScore {
  /// Wrong answers over answers.
  double error_rate = 0;
  /// The share of samples that got no answer.
  double unsure_rate = 0;
  double mean_cost = 0;
};

/// What was found at design time, on held-out rows or fresh simulated samples.
struct CascadeSummary : CascadeScore {
  /// The fixed design that the options describe.
  double fixed_cost = 0;
  double fixed_error_rate = 0;
  /// A fixed design that spends `mean_cost` on every sample, and always answers.
  double equal_cost_error_rate = 0;
};

struct Summary {
  /// The search and the decoder that won, in a few words each, and the settings that were chosen.
  std::string search;
  std::string decoder;
  std::map<std::string, double> settings;
  /// What each measurement adds, in the unit that its family's header gives.
  std::vector<double> gains;
  /// What is lost without each measurement alone, the others staying.
  std::vector<double> losses;
  /// For fields, counts and projections. NaN for a column that was never valid.
  std::vector<double> column_means;
  /// For a field whose columns count unequally, the factor on each one's squared error.
  std::vector<double> column_weights;

  SensorSummary sensors;
  CountSummary counts;
  TopicModel topics;
  SpectrumSummary spectra;
  std::optional<CascadeSummary> cascade;
};

}  // namespace fewsense
