#pragma once

#include "evaluation/splits.hpp"

namespace fewsense {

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

}  // namespace fewsense
