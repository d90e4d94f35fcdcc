#pragma once

#include "design/task.hpp"
#include "spectra/posterior.hpp"
#include "spectra/replicates.hpp"

namespace fewsense::spectra {

/// What a decoder makes of simulated samples of each class.
struct Confusion {
  /// true x named classes: how often. Readings that are not recognised are in no column.
  Matrix named;
  /// true x named classes: the sum of the probabilities given.
  Matrix belief;
  std::vector<double> n_trials;

  void add(const Confusion& other);
  /// The mean over the classes that were tried.
  double error_rate() const;
};

/// Decodes about `n_trials` noisy readings of the samples' mean counts, or fewer where that would
/// take many seconds. Each class gets as many, shared among its samples.
Confusion simulate_confusion(const PosteriorDecoder& decoder, const Labelled& samples,
                             Index n_trials, const Context& context);

/// `Task::simulate`: readings of each class in turn, and of mixtures about the typical amounts.
Trials simulate_classes(const Design& design, Index n_trials, const Context& context);
Trials simulate_mixtures(const Design& design, Index n_trials, const Context& context);

}  // namespace fewsense::spectra
