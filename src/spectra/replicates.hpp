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

/// Adds the rows of `more`, if it has any, below those of `table`.
void append_rows(Matrix& table, MatrixView<const double> more);

inline MatrixView<const double> as_row(std::span<const double> values) {
  return {values.data(), 1, std::ssize(values)};
}

/// classes x columns. A class without rows has zeros.
Matrix class_means(const Labelled& all, Index n_classes);

/// At most `most` spectra for each class, each the mean of similar replicates. They keep the
/// class's main variation and average its noise away.
Labelled summarise_replicates(const Labelled& spectra, Index most);

/// The same, with as many as a decoder keeps.
Labelled cluster_replicates(const Labelled& counts);

}  // namespace fewsense::spectra
