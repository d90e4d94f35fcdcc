#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "fewsense/data.hpp"

namespace fewsense {

/// Row numbers, rising.
struct Split {
  std::vector<Index> train;
  std::vector<Index> test;
};

/// Up to `n_folds` splits whose test rows do not overlap; fewer, perhaps none, if the rows are too
/// few. Subjects stay whole. Otherwise a time series is cut into blocks of neighbours, and other
/// rows are dealt at random, class by class. A class never lies wholly in a test side: one that
/// would, such as a class of one row, stays in training with the rest of its subjects' rows.
std::vector<Split> make_folds(const Examples& examples, int n_folds, std::uint64_t seed);

/// The folds of `make_folds`, for a caller who needs few of them: each is built when asked for.
class Folds {
 public:
  Folds(const Examples& examples, int n_folds, std::uint64_t seed);

  Index size() const { return std::ssize(used_); }
  Split operator[](Index position) const;

 private:
  /// The fold that tests each row, or -1.
  std::vector<int> of_rows_;
  /// The folds that test any row, with how many.
  std::vector<std::pair<int, Index>> used_;
};

/// How many folds, up to `most`, can each hold out a replicate of every reference that has any; 0
/// if none has. A subject's rows count as one replicate.
int replicate_fold_count(const Examples& references, int most);

/// That many folds, or fewer. A reference that none of them can hold out is on both sides of each.
std::vector<Split> replicate_folds(const Examples& references, int most, std::uint64_t seed);

}  // namespace fewsense
