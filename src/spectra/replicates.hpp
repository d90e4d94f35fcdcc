#pragma once

#include <algorithm>
#include <vector>

#include "evaluation/splits.hpp"
#include "fewsense/spectra.hpp"
#include "kernels/random.hpp"

namespace fewsense::spectra {

/// Spectra or counts, a row each, with their classes.
struct Labelled {
  Matrix rows;
  std::vector<int> labels;
};

Labelled take_rows(const Labelled& all, std::span<const Index> rows);

/// The rows of each class that has any.
std::vector<std::vector<Index>> rows_of_present_classes(const std::vector<int>& labels);

/// Draws rows of each class in turn.
class ClassSampler {
 public:
  explicit ClassSampler(const std::vector<int>& labels)
      : members_(rows_of_present_classes(labels)) {}

  Index row(Index turn, Random& random) const {
    const std::vector<Index>& rows = members_[turn % members_.size()];
    return rows[random.below(std::ssize(rows))];
  }

 private:
  std::vector<std::vector<Index>> members_;
};

/// The examples' scaled spectra with the background.
Labelled labelled_light(const Examples& examples, const Instrument& instrument);

/// At most `most` spectra for each class, each the mean of similar replicates. They keep the
/// class's main variation and average its noise away.
Labelled summarise_replicates(const Labelled& spectra, Index most);

/// The spectra that masks are designed for: about 48 in all, and one a class at least.
inline Labelled design_references(const Labelled& light, Index n_classes) {
  return summarise_replicates(light, std::max<Index>(1, 48 / n_classes));
}

/// The relative error to allow in a reference's counts: how much replicates differ in their ratios,
/// and at least `least`.
double replicate_tolerance(const Labelled& counts, double least);

}  // namespace fewsense::spectra
