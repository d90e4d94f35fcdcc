#include "evaluation/splits.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "core/examples.hpp"
#include "core/order.hpp"

namespace fewsense {
namespace {

/// The sets of rows that stay together, in the order of their first rows.
class Subjects {
 public:
  explicit Subjects(const Examples& examples) : examples_(examples), size_(examples.rows.rows()) {
    if (examples.groups.empty()) return;
    std::unordered_map<Index, Index> positions;
    for (Index row = 0; row < examples.rows.rows(); ++row) {
      const auto [place, is_new] = positions.try_emplace(examples.groups[row], rows_.size());
      if (is_new) rows_.emplace_back();
      rows_[place->second].push_back(row);
    }
    size_ = std::ssize(rows_);
  }

  Index size() const { return size_; }
  Index n_rows(Index subject) const { return rows_.empty() ? 1 : std::ssize(rows_[subject]); }

  /// Calls visit(row, its class) for each of a subject's rows.
  void for_rows(Index subject, auto visit) const {
    for (Index k = 0; k < n_rows(subject); ++k) {
      const Index row = rows_.empty() ? subject : rows_[subject][k];
      visit(row, examples_.labels.empty() ? 0 : examples_.labels[row]);
    }
  }

 private:
  const Examples& examples_;
  /// Empty if each row is its own subject.
  std::vector<std::vector<Index>> rows_;
  Index size_;
};

// Each subject goes to the fold that has least of its classes so far, then to the smallest.
std::vector<int> deal_subjects(const Subjects& subjects, int n_folds, Index n_classes,
                               std::uint64_t seed) {
  std::vector<Index> order = permutation(subjects.size(), Random(Stream(seed, "folds")));
  const auto n_rows = [&](Index subject) { return subjects.n_rows(subject); };
  if (!std::ranges::is_sorted(order, std::greater(), n_rows)) {
    std::ranges::stable_sort(order, std::greater(), n_rows);
  }
  BasicMatrix<Index> dealt(n_classes, n_folds);
  std::vector<std::pair<Index, Index>> crowding(n_folds);
  std::vector<int> folds(subjects.size());
  for (const Index subject : order) {
    for (auto& [same_class, fold_size] : crowding) same_class = 0;
    subjects.for_rows(subject, [&](Index, int label) {
      for (int fold = 0; fold < n_folds; ++fold) crowding[fold].first += dealt(label, fold);
    });
    const auto best = int(std::ranges::min_element(crowding) - crowding.begin());
    folds[subject] = best;
    crowding[best].second += n_rows(subject);
    subjects.for_rows(subject, [&](Index, int label) { ++dealt(label, best); });
  }
  return folds;
}

}  // namespace

Folds::Folds(const Examples& examples, int n_folds, std::uint64_t seed)
    : of_rows_(examples.rows.rows(), -1) {
  const Subjects subjects(examples);
  const Index n_classes = examples.labels.empty() ? 1 : std::ssize(class_names(examples));
  n_folds = int(std::min<Index>(n_folds, subjects.size()));
  std::vector<int> folds(subjects.size());
  if (examples.time_ordered) {
    for (Index s = 0; s < subjects.size(); ++s) folds[s] = int(s * n_folds / subjects.size());
  } else {
    folds = deal_subjects(subjects, n_folds, n_classes, seed);
  }

  // A class can be tested only if it lies in two folds.
  std::vector<int> first_fold(n_classes, -1);
  std::vector<bool> is_spread(n_classes);
  for (Index s = 0; s < subjects.size(); ++s) {
    subjects.for_rows(s, [&](Index, int label) {
      if (first_fold[label] < 0) first_fold[label] = folds[s];
      if (first_fold[label] != folds[s]) is_spread[label] = true;
    });
  }
  std::vector<Index> n_tested(n_folds);
  for (Index s = 0; s < subjects.size(); ++s) {
    bool tested = true;
    subjects.for_rows(s, [&](Index, int label) { tested = tested && is_spread[label]; });
    if (!tested) continue;
    subjects.for_rows(s, [&](Index row, int) { of_rows_[row] = folds[s]; });
    n_tested[folds[s]] += subjects.n_rows(s);
  }
  for (int fold = 0; fold < n_folds; ++fold) {
    if (n_tested[fold] > 0) used_.emplace_back(fold, n_tested[fold]);
  }
}

Split Folds::operator[](Index position) const {
  const auto [fold, n_tested] = used_[position];
  Split split;
  split.test.reserve(n_tested);
  split.train.reserve(std::ssize(of_rows_) - n_tested);
  for (Index row = 0; row < std::ssize(of_rows_); ++row) {
    (of_rows_[row] == fold ? split.test : split.train).push_back(row);
  }
  return split;
}

std::vector<Split> make_folds(const Examples& examples, int n_folds, std::uint64_t seed) {
  const Folds folds(examples, n_folds, seed);
  std::vector<Split> splits(folds.size());
  for (Index fold = 0; fold < folds.size(); ++fold) splits[fold] = folds[fold];
  return splits;
}

int replicate_fold_count(const Examples& references, int most) {
  std::map<int, std::set<Index>> replicates;
  for (Index row = 0; row < std::ssize(references.labels); ++row) {
    replicates[references.labels[row]].insert(references.groups.empty() ? row
                                                                        : references.groups[row]);
  }
  int count = 0;
  for (const auto& [label, members] : replicates) {
    const int size = int(std::min<Index>(std::ssize(members), most));
    if (size > 1) count = count == 0 ? size : std::min(count, size);
  }
  return count;
}

std::vector<Split> replicate_folds(const Examples& references, int most, std::uint64_t seed) {
  const int n_folds = replicate_fold_count(references, most);
  if (n_folds == 0) return {};
  std::vector<Split> folds = make_folds(references, n_folds, seed);
  std::set<int> tested;
  for (const Split& fold : folds) {
    for (const Index row : fold.test) tested.insert(references.labels[row]);
  }
  for (Split& fold : folds) {
    std::ranges::copy_if(fold.train, std::back_inserter(fold.test),
                         [&](Index row) { return !tested.contains(references.labels[row]); });
    std::ranges::sort(fold.test);
  }
  return folds;
}

}  // namespace fewsense
