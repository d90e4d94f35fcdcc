#include "assessment/resampling.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/order.hpp"
#include "core/require.hpp"
#include "evaluation/splits.hpp"

namespace fewsense {
namespace {

// Ten subjects' tenths would be too few to test on, so subjects are always dealt in fifths.
bool is_forecast(const Examples& examples) {
  return examples.time_ordered && examples.groups.empty();
}

int fold_count(const Examples& examples) { return is_forecast(examples) ? 10 : 5; }

Folds folds_of_pass(const Examples& examples, int pass, std::uint64_t seed) {
  Folds folds(examples, fold_count(examples), Stream(seed, "judging").at(pass).key());
  require(folds.size() > 0, "no rows can be held out to score the design: ",
          examples.groups.empty() ? "there are too few"
                                  : "there is one subject, or only one in each class");
  return folds;
}

/// The last comes first, so that a time series is tested on its end.
Split nth_fold(const Folds& folds, Index number) {
  return folds[folds.size() - 1 - number % folds.size()];
}

/// Drops the training rows that follow the test rows, unless a class has no earlier ones.
void forget_the_future(const Examples& examples, Split& split) {
  const auto future = std::ranges::upper_bound(split.train, split.test.front());
  const auto class_of = [&](Index row) {
    return examples.labels.empty() ? 0 : examples.labels[row];
  };
  std::set<int> known;
  for (auto row = split.train.begin(); row != future; ++row) known.insert(class_of(*row));
  split.train.erase(std::remove_if(future, split.train.end(),
                                   [&](Index row) { return known.contains(class_of(row)); }),
                    split.train.end());
}

}  // namespace

Split outer_split(const Examples& examples, int number, std::uint64_t seed) {
  Folds folds = folds_of_pass(examples, 0, seed);
  const int per_pass = int(folds.size());
  if (number >= per_pass) folds = folds_of_pass(examples, number / per_pass, seed);
  Split split = nth_fold(folds, number % per_pass);
  if (is_forecast(examples)) forget_the_future(examples, split);
  return split;
}

Split replicate_split(const Examples& references, int number, std::uint64_t seed) {
  const int n_folds = std::max(1, replicate_fold_count(references, max_replicate_splits));
  const std::vector<Split> folds =
      replicate_folds(references, n_folds, Stream(seed, "replicates").at(number / n_folds).key());
  require(!folds.empty(), "no replicate can be held out without its subject's other rows");
  return folds[number % n_folds % folds.size()];
}

double split_overlap(const Examples& examples) { return 1.0 / fold_count(examples); }

int default_split_count(const Examples& examples, std::uint64_t seed) {
  constexpr Index large_table = 20'000'000;
  const bool large =
      !examples.rows.is_sparse() && examples.rows.rows() * examples.rows.cols() > large_table;
  const Index wanted_rows = large ? 250 : 700;
  constexpr Index wanted_subjects = 30;
  // A forecast from less than 70% of the rows says little about the design made from them all.
  const int most = is_forecast(examples) ? 3 : 5;
  int n_splits = 0;
  Index n_rows = 0;
  std::set<Index> subjects;
  const Folds folds = folds_of_pass(examples, 0, seed);
  while (n_splits < folds.size()) {
    const Split fold = nth_fold(folds, n_splits);
    n_rows += std::ssize(fold.test);
    for (const Index row : fold.test) {
      if (std::ssize(subjects) == wanted_subjects) break;
      subjects.insert(examples.groups.empty() ? row : examples.groups[row]);
    }
    if (++n_splits == most) break;
    if (n_rows >= wanted_rows && std::ssize(subjects) >= wanted_subjects) break;
  }
  return n_splits;
}

std::vector<Index> fewer_rows(const Examples& examples, const std::vector<Index>& rows, Index count,
                              std::uint64_t seed) {
  const Stream stream(seed, "fewer rows");
  std::map<int, std::vector<Index>> by_class;
  for (const Index i : permutation(std::ssize(rows), Random(stream))) {
    by_class[examples.labels.empty() ? 0 : examples.labels[rows[i]]].push_back(i);
  }
  std::vector<double> priorities(rows.size());
  for (const auto& [label, members] : by_class) {
    for (Index rank = 0; rank < std::ssize(members); ++rank) {
      const Index row = rows[members[rank]];
      double& priority = priorities[members[rank]];
      if (!examples.groups.empty()) {
        priority = Random(stream.at(examples.groups[row])).uniform();
      } else {
        priority = examples.time_ordered ? double(row) : -double(rank) / double(members.size());
      }
    }
  }
  std::vector<Index> kept = top_indices(priorities, count);
  for (Index& position : kept) position = rows[position];
  std::ranges::sort(kept);
  return kept;
}

}  // namespace fewsense
