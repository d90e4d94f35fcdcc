#pragma once

#include "spectra/drift.hpp"
#include "spectra/posterior.hpp"
#include "spectra/scatter.hpp"

namespace fewsense::spectra {

/// The references of a classifier or a cascade, and what may be measured besides them.
class Library {
 public:
  Library(const Examples& examples, const SpectrumOptions& options, std::uint64_t seed);

  /// With its defaults.
  const Instrument& instrument() const { return instrument_; }
  const Drift& drift() const { return drift_; }
  Index n_classes() const { return means_.rows(); }

  /// The light of a few spectra for each class that span how its `rows` and the instrument vary.
  Labelled design_references(std::span<const Index> rows) const;
  /// The light of the rows, in copies that span how the instrument varies.
  Labelled drifted_light(std::span<const Index> rows) const;
  /// The light of each class's mean among the rows.
  Matrix mean_light(std::span<const Index> rows) const;
  std::vector<double> edge_variances() const { return drift_.edge_variances(means_); }
  /// The light of strangers; none for a closed set. Each purpose gets its own.
  Matrix strangers(Index count, std::string_view purpose) const;
  /// The model that has every replicate as a reference, and allows for drift alone.
  ClassModel counts_of(const Measurements& masks) const;

 private:
  Matrix light_of(Matrix spectra) const;
  Labelled light_of_copies(const Labelled& spectra) const;

  Instrument instrument_;
  Drift drift_;
  bool closed_set_;
  std::uint64_t seed_;
  /// Scaled, without background; and each class's mean.
  Labelled spectra_;
  Matrix means_;
};

/// How rows differ from the nearest of their class's means, over its square root, as Poisson noise
/// does. Unless the instrument states a spread of the brightness, each is first scaled to its
/// mean's sum.
Matrix class_residuals(const Labelled& counts, const Labelled& means, const Instrument& instrument);

/// That of replicates about their classes' means.
Scatter replicate_scatter(const Labelled& counts, const Instrument& instrument);

/// Adds residuals' scatter to a model's effects and spread. `means` has a row for each class.
void add_scatter(const Scatter& scatter, const Matrix& means, CountModel& model);

/// Makes each class a kernel density: `cluster_replicates`, each with `bandwidth` times the
/// variance of all replicates about their classes' means.
ClassModel pool_replicates(ClassModel model, double bandwidth);

}  // namespace fewsense::spectra
