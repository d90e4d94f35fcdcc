#pragma once

// A classifier's errors, from simulated readings of spectra that it was not made from.

#include "spectra/class_model.hpp"

namespace fewsense::spectra {

/// A classifier, and the mean counts of the samples to try it on.
struct TestCase {
  ClassModel model;
  Labelled samples;
  /// How many of the model's effects, and what relative error, the samples do not yet have.
  Index n_effects = 0;
  std::vector<double> spreads;
};

/// Multiplies the exposure.
void lengthen(TestCase& test, double scale);

/// A classifier on its own references, varied as it expects.
TestCase own_references(const ClassModel& model);

/// A classifier on other samples, which only the instrument's drift varies.
TestCase fresh_samples(ClassModel model, Labelled samples, std::vector<double> spreads);

/// What a summary keeps of folds. `models` has each one's `Library::counts_of` its own masks, or
/// one for all where they share them.
ReplicateFolds store_folds(const std::vector<Split>& folds, const std::vector<ClassModel>& models);

/// How far the folds' held-out replicates lie from the nearest in training, as a multiple of the
/// latter's variance. Masks fit the noise of a few, and then it is far above 1.
double held_out_bandwidth(const ReplicateFolds& folds, const Instrument& instrument,
                          Index n_classes);

/// One for each stored fold or, if there are none, the design on its own references.
std::vector<TestCase> test_cases(const ClassModel& model, const ReplicateFolds& folds);

/// What classifiers make of simulated samples of each class.
struct Confusion {
  /// true x named classes: the share of samples. Those that are refused are in no column.
  Matrix named;
  /// true x named classes: the mean probability given.
  Matrix belief;
  /// Means over the classes that were tried: samples not named rightly, and those not named at all.
  double error_rate = 0;
  double refusal_rate = 0;
  double least_support = 0;
};

/// Decodes about `n_trials` noisy readings in all, or fewer where that would take many seconds.
/// Each class of a case gets as many, shared among its samples. If no `least_support` is given, it
/// is the greatest that refuses few enough of them.
Confusion simulate_confusion(const std::vector<TestCase>& cases, Index n_trials,
                             const Context& context, std::optional<double> least_support = {});

/// The share of simulated strangers that get a name. Half of the model's are tried against the
/// other half.
double simulate_strangers(ClassModel model, Index n_trials, const Context& context);

/// Sets the guard against strangers, and gives the design the decoder and its simulated figures.
void finish_classifier(ClassModel model, const Context& context, Design& design);

}  // namespace fewsense::spectra
