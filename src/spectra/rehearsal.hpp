#pragma once

// A classifier's error, from simulated readings of spectra that it was not made from.

#include "spectra/posterior.hpp"

namespace fewsense::spectra {

/// A classifier, and the mean counts of the samples to try it on.
struct Rehearsal {
  CountModel model;
  /// Each of the model's references' class.
  std::vector<int> labels;
  Labelled samples;
};

/// The model of references with these counts. It allows for as much as replicates differ.
CountModel class_model(const Instrument& instrument, Labelled counts, std::vector<double> dark);

/// Keeps in the design's summary what `rehearsals_of` needs. `masks` has each fold's own, made from
/// its training rows of `light`.
void store_folds(const Labelled& light, const Instrument& instrument,
                 const std::vector<Split>& folds, const std::vector<Measurements>& masks,
                 Design& design);

/// One for each stored fold or, if there are none, the design on its own references.
std::vector<Rehearsal> rehearsals_of(const Design& design);

/// What classifiers make of simulated samples of each class.
struct Confusion {
  /// true x named classes: how often. Readings that are not recognised are in no column.
  Matrix named;
  /// true x named classes: the sum of the probabilities given.
  Matrix belief;
  std::vector<double> n_trials;

  /// The mean over the classes that were tried.
  double error_rate() const;
};

/// Decodes about `n_trials` noisy readings in all, or fewer where that would take many seconds.
/// Each class of a rehearsal gets as many, shared among its samples.
Confusion simulate_confusion(const std::vector<Rehearsal>& rehearsals, Index n_classes,
                             Index n_trials, const Context& context);

}  // namespace fewsense::spectra
