#pragma once

#include "spectra/losses.hpp"

namespace fewsense::spectra {

/// What an unmixer's samples are made of, the wanted substances first.
struct Mixture {
  /// With its defaults, and an `exposure` if all spectra share one scale.
  Instrument instrument;
  /// components x bins, and then the light that does not depend on the amounts. Spectra that were
  /// found from mixtures may be negative.
  Matrix spectra;
  std::vector<std::string> names;
  /// Each substance's place among the examples' classes or targets.
  std::vector<Index> sources;
  /// Each component's typical amount, and its standard deviation about that.
  std::vector<double> amounts;
  std::vector<double> variations;
  Index n_wanted = 0;
  /// (rows of `spectra` · effects) x bins: the random effects on each.
  Matrix effects;
  /// The variance of a bin's light over its mean, which calibration mixtures show besides.
  double dispersion = 0;
  double tolerance = settings.samples.tolerance;

  Index n_components() const { return spectra.rows() - 1; }
  Index n_effects() const { return effects.rows() / spectra.rows(); }
};

/// From pure spectra or, if the examples have targets, from mixtures of those amounts.
Mixture mixture_of(const Examples& examples, const SpectrumUnmixerOptions& options);

/// The typical mixture, with its background: 1 x bins.
Matrix typical_light(const Mixture& mixture);

/// The relative error of each reading that the effects leave out.
std::vector<double> reading_spreads(const Mixture& mixture, const Measurements& masks);

/// A `variance_problem`, and how its rows are laid out.
struct MixtureProblem : MaskProblem {
  MixtureRows rows;
};

/// With Poisson noise alone.
MixtureProblem plain_problem(const Mixture& mixture);

/// With the mixture's effects too, and these contaminants.
MixtureProblem full_problem(const Mixture& mixture, const Matrix& contaminants);

}  // namespace fewsense::spectra
