#include "learning/tree.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/order.hpp"

namespace fewsense {
namespace {

class TreeGrower {
 public:
  TreeGrower(const FloatMatrix& columns, const Targets& targets, double tries, Stream stream)
      : columns_(columns),
        targets_(targets),
        n_tries_(Index(std::ceil(tries * std::sqrt(double(columns.rows()))))),
        random_(stream),
        inputs_(index_range(columns.rows())),
        total_(targets.n_outputs()),
        below_(targets.n_outputs()) {}

  Tree grow(std::vector<Index> rows, Index leaf_rows) {
    struct Branch {
      std::span<Index> rows;
      Index parent;
      SplitField side;
    };
    Tree tree{std::move(rows)};
    for (std::vector<Branch> open{{tree.rows, -1, split_below}}; !open.empty();) {
      const Branch branch = open.back();
      open.pop_back();
      const auto split =
          std::ssize(branch.rows) > leaf_rows ? best_split(branch.rows) : std::nullopt;
      const Index node = split ? std::ssize(tree.splits) : -1 - std::ssize(tree.leaves);
      if (branch.parent >= 0) tree.splits[branch.parent][branch.side] = float(node);
      if (!split) {
        tree.leaves.emplace_back(branch.rows);
        continue;
      }
      tree.splits.push_back(*split);
      const Index n_below = partition(branch.rows, *split);
      open.push_back({branch.rows.subspan(n_below), node, split_above});
      open.push_back({branch.rows.first(n_below), node, split_below});
    }
    return tree;
  }

 private:
  /// Puts first the rows that go below, and counts them. No branch depends on the data.
  Index partition(std::span<Index> rows, const TreeSplit& split) const {
    const auto cells = columns_.row(Index(split[split_input]));
    Index n_below = 0;
    for (Index& row : rows) {
      const bool goes_below = cells[row] <= split[split_threshold];
      std::swap(row, rows[n_below]);
      n_below += Index(goes_below);
    }
    return n_below;
  }

  /// Sums the targets of the rows that `counts` accepts, and returns how many they are.
  Index sum_targets(std::span<const Index> rows, std::span<float> sums, auto counts) const {
    std::ranges::fill(sums, 0.0F);
    Index count = 0;
    for (const Index row : rows) {
      const int counted = counts(row);
      count += counted;
      if (targets_.are_classes()) {
        sums[targets_.labels[row]] += float(counted);
      } else {
        for (Index k = 0; k < std::ssize(sums); ++k)
          sums[k] += float(counted) * targets_.values(row, k);
      }
    }
    return count;
  }

  /// Somewhere between two of the rows, so that skew hardly matters. None if all are alike.
  std::optional<float> random_threshold(std::span<const float> cells, std::span<const Index> rows) {
    const Index n = std::ssize(rows);
    const float one = cells[rows[random_.below(n)]];
    for (Index i = random_.below(n), end = i + n; i < end; ++i) {
      const float other = cells[rows[i < n ? i : i - n]];
      if (other == one) continue;
      const auto [low, high] = std::minmax(one, other);
      const float threshold = low + random_.uniform<float>() * (high - low);
      return threshold < high ? threshold : low;
    }
    return {};
  }

  /// The one that leaves the least squared error, which for classes is Gini's impurity.
  std::optional<TreeSplit> best_split(std::span<const Index> rows) {
    const auto n = float(sum_targets(rows, total_, [](Index) { return 1; }));
    if (targets_.are_classes() && total_[targets_.labels[rows[0]]] == n) return {};
    std::optional<TreeSplit> best;
    float best_gain = -1;
    for (Index j = 0, tried = 0; j < std::ssize(inputs_) && tried < n_tries_; ++j) {
      std::swap(inputs_[j], inputs_[j + random_.below(std::ssize(inputs_) - j)]);
      const auto cells = columns_.row(inputs_[j]);
      const std::optional<float> threshold = random_threshold(cells, rows);
      if (!threshold) continue;
      ++tried;
      const auto n_below =
          float(sum_targets(rows, below_, [&](Index row) { return cells[row] <= *threshold; }));
      float gain = 0;
      for (std::size_t k = 0; k < total_.size(); ++k) {
        const float excess = below_[k] - total_[k] * (n_below / n);
        gain += excess * excess;
      }
      gain /= n_below * (n - n_below);
      if (!(gain > best_gain)) continue;
      best_gain = gain;
      best = {float(inputs_[j]), *threshold};
    }
    return best;
  }

  const FloatMatrix& columns_;
  const Targets& targets_;
  Index n_tries_;
  Random random_;
  std::vector<Index> inputs_;
  std::vector<float> total_;
  std::vector<float> below_;
};

}  // namespace

Tree grow_tree(const FloatMatrix& columns, const Targets& targets, std::vector<Index> rows,
               Index leaf_rows, double tries, Stream stream) {
  return TreeGrower(columns, targets, tries, stream).grow(std::move(rows), leaf_rows);
}

}  // namespace fewsense
