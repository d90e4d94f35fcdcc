#include "evaluation/splits.hpp"

#include <algorithm>
#include <map>

#include "core/examples.hpp"
#include "core/order.hpp"

namespace fewsense {
namespace {

/// The sets of rows that stay together, in the order of their first rows.
std::vector<std::vector<Index>> subjects_of(const Examples& examples) {
  std::vector<std::vector<Index>> subjects;
  std::map<Index, std::size_t> positions;
  for (Index row = 0; row < examples.rows.rows(); ++row) {
    std::size_t position = subjects.size();
    if (!examples.groups.empty()) {
      position = positions.try_emplace(examples.groups[row], position).first->second;
    }
    if (position == subjects.size()) subjects.emplace_back();
    subjects[position].push_back(row);
  }
  return subjects;
}

int class_of(const Examples& examples, Index row) {
  return examples.labels.empty() ? 0 : examples.labels[row];
}

// Each subject goes to the fold that has least of its classes so far, then to the smallest.
std::vector<int> deal_subjects(const Examples& examples,
                               const std::vector<std::vector<Index>>& subjects, int n_folds,
                               Index n_classes, std::uint64_t seed) {
  std::vector<Index> order = permutation(std::ssize(subjects), Random(Stream(seed, "folds")));
  std::ranges::stable_sort(order, std::greater(), [&](Index s) { return subjects[s].size(); });
  BasicMatrix<Index> dealt(n_folds, n_classes);
  std::vector<Index> fold_sizes(n_folds);
  std::vector<int> folds(subjects.size());
  for (const Index subject : order) {
    const auto crowding = [&](int fold) {
      Index same_class = 0;
      for (const Index row : subjects[subject]) same_class += dealt(fold, class_of(examples, row));
      return std::pair(same_class, fold_sizes[fold]);
    };
    int best = 0;
    for (int fold = 1; fold < n_folds; ++fold) {
      if (crowding(fold) < crowding(best)) best = fold;
    }
    folds[subject] = best;
    fold_sizes[best] += std::ssize(subjects[subject]);
    for (const Index row : subjects[subject]) ++dealt(best, class_of(examples, row));
  }
  return folds;
}

}  // namespace

std::vector<Split> make_folds(const Examples& examples, int n_folds, std::uint64_t seed) {
  const auto subjects = subjects_of(examples);
  const Index n_subjects = std::ssize(subjects);
  const Index n_classes = examples.labels.empty() ? 1 : std::ssize(class_names(examples));
  n_folds = int(std::min<Index>(n_folds, n_subjects));
  std::vector<int> folds(n_subjects);
  if (examples.time_ordered) {
    for (Index s = 0; s < n_subjects; ++s) folds[s] = int(s * n_folds / n_subjects);
  } else {
    folds = deal_subjects(examples, subjects, n_folds, n_classes, seed);
  }

  std::vector<Split> splits;
  for (int fold = 0; fold < n_folds; ++fold) {
    std::vector<bool> trained(n_classes);
    for (Index s = 0; s < n_subjects; ++s) {
      if (folds[s] == fold) continue;
      for (const Index row : subjects[s]) trained[class_of(examples, row)] = true;
    }
    Split split;
    for (Index s = 0; s < n_subjects; ++s) {
      const bool tested = folds[s] == fold && std::ranges::all_of(subjects[s], [&](Index row) {
                            return bool(trained[class_of(examples, row)]);
                          });
      auto& side = tested ? split.test : split.train;
      side.insert(side.end(), subjects[s].begin(), subjects[s].end());
    }
    if (split.test.empty()) continue;
    std::ranges::sort(split.train);
    std::ranges::sort(split.test);
    splits.push_back(std::move(split));
  }
  return splits;
}

Split hold_out(const Examples& examples, int n_folds, std::uint64_t seed) {
  std::vector<Split> splits = make_folds(examples, n_folds, seed);
  if (splits.empty()) return {.train = index_range(examples.rows.rows())};
  return std::move(splits.back());
}

}  // namespace fewsense
