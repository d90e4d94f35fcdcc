#pragma once

#include <algorithm>
#include <vector>

#include "evaluation/splits.hpp"
#include "fewsense/spectra.hpp"

namespace fewsense::spectra {

/// Spectra or counts, a row each, with their classes.
struct Labelled {
  Matrix rows;
  std::vector<int> labels;
};

/// The rows of each class; none for a class that is absent.
std::vector<std::vector<Index>> rows_by_class(const std::vector<int>& labels);

/// The examples' scaled spectra with the background.
Labelled labelled_light(const Examples& examples, const Instrument& instrument);

/// At most `most` spectra for each class, each the mean of similar replicates. They keep the
/// class's main variation and average its noise away.
Labelled summarise_replicates(const Labelled& spectra, Index most);

/// The spectra that masks are designed for: about 48 in all, and one a class at least.
inline Labelled design_references(const Labelled& light, Index n_classes) {
  return summarise_replicates(light, std::max<Index>(1, 48 / n_classes));
}

/// The examples' rows to test on: those of the split, and those of any class that none of
/// `folds` can hold out.
std::vector<Index> rows_to_test(const Examples& examples, const std::vector<Split>& folds,
                                const Split& split);

/// The relative error to allow in a reference's counts: how much replicates differ in their ratios,
/// and at least `least`.
double replicate_tolerance(const Labelled& counts, double least);

}  // namespace fewsense::spectra
