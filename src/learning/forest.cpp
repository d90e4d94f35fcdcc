#include "learning/forest.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense {
namespace {

/// The columns of `Forest::splits`.
enum SplitField : std::uint8_t { split_input, split_threshold, split_below, split_above };
using TreeSplit = std::array<float, 4>;

/// Its nodes are numbered as a forest's are, and each leaf is a stretch of `rows`.
struct Tree {
  std::vector<Index> rows;
  std::vector<TreeSplit> splits;
  std::vector<std::span<const Index>> leaves;
};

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

/// Gathers trees into a forest. All the pure leaves of one class, or of one row, share a number.
class ForestBuilder {
 public:
  explicit ForestBuilder(const Targets& targets)
      : targets_(targets), pure_leaves_(std::max(targets.n_rows(), targets.n_outputs()), -1) {}

  Index n_trees() const { return std::ssize(roots_); }
  Index n_splits() const { return std::ssize(splits_) / 4; }

  void add(const Tree& tree) {
    const auto first = float(n_splits());
    const auto renumbered = [&](float node) {
      return node >= 0 ? first + node : float(-1 - leaf_of(tree.leaves[Index(-1 - node)]));
    };
    roots_.push_back(renumbered(tree.splits.empty() ? -1 : 0));
    for (const auto& [input, threshold, below, above] : tree.splits)
      splits_.insert(splits_.end(), {input, threshold, renumbered(below), renumbered(above)});
  }

  Forest forest(Index n_inputs, double floor) const {
    const auto table = [](const std::vector<float>& cells, Index width) {
      return FloatMatrix(MatrixView<const float>{cells.data(), std::ssize(cells) / width, width});
    };
    return {n_inputs, table(roots_, n_trees()), table(splits_, 4),
            table(leaves_, targets_.n_outputs()), floor};
  }

 private:
  Index leaf_of(std::span<const Index> rows) {
    const auto kind = [&](Index row) {
      return targets_.are_classes() ? targets_.labels[row] : row;
    };
    const Index n_outputs = targets_.n_outputs();
    const Index leaf = std::ssize(leaves_) / n_outputs;
    if (std::ranges::all_of(rows, [&](Index row) { return kind(row) == kind(rows[0]); })) {
      Index& shared = pure_leaves_[kind(rows[0])];
      if (shared >= 0) return shared;
      shared = leaf;
    }
    for (Index k = 0; k < n_outputs; ++k) {
      double sum = 0;
      for (const Index row : rows) sum += targets_.values(row, k);
      leaves_.push_back(float(sum / double(rows.size())));
    }
    return leaf;
  }

  const Targets& targets_;
  std::vector<Index> pure_leaves_;
  std::vector<float> roots_;
  std::vector<float> splits_;
  std::vector<float> leaves_;
};

}  // namespace

void Forest::check() const {
  require(width > 0 && roots.rows() == 1 && !roots.empty() && !leaves.empty() &&
              (splits.rows() == 0 || splits.cols() == 4),
          "the forest's tables do not fit together");
  const auto whole_between = [](float value, Index least, Index end) {
    return value == std::floor(value) && value >= double(least) && value < double(end);
  };
  // A node that must lie further down can never lead round in a circle.
  const auto is_node = [&](float node, Index first_split) {
    return whole_between(node, -leaves.rows(), 0) ||
           whole_between(node, first_split, splits.rows());
  };
  bool sound = std::ranges::all_of(roots, [&](float root) { return is_node(root, 0); });
  for (Index s = 0; s < splits.rows(); ++s) {
    sound = sound && whole_between(splits(s, split_input), 0, width) &&
            is_node(splits(s, split_below), s + 1) && is_node(splits(s, split_above), s + 1);
  }
  require(sound, "a tree refers to a node or an input that it does not have");
  const auto allowed = [&](float leaf) { return std::isfinite(leaf) && (floor == 0 || leaf >= 0); };
  require(floor >= 0 && std::isfinite(floor + factor) && std::ranges::all_of(leaves, allowed),
          "the forest has a value that it cannot have");
}

void Forest::apply(MatrixView<const double> inputs, MatrixView<double> outputs,
                   std::span<double>) const {
  // Each step waits for the last, so several trees are walked at once, and over all the rows
  // while they are in the cache.
  constexpr Index abreast = 8;
  for (Index i = 0; i < inputs.rows; ++i) std::ranges::fill(outputs.row(i), 0.0);
  for (Index first = 0; first < roots.cols(); first += abreast) {
    const Index n_walked = std::min(abreast, roots.cols() - first);
    for (Index i = 0; i < inputs.rows; ++i) {
      std::array<int, abreast> nodes;
      for (Index t = 0; t < abreast; ++t) nodes[t] = t < n_walked ? int(roots(0, first + t)) : -1;
      for (bool walking = splits.rows() > 0; walking;) {
        walking = false;
        for (int& node : nodes) {
          const float* const split = splits.data() + Index{4} * std::max(node, 0);
          const bool above = float(inputs(i, int(split[split_input]))) > split[split_threshold];
          const int arrived = -int(node < 0);
          node = (node & arrived) | (int(split[split_below + int(above)]) & ~arrived);
          walking |= node >= 0;
        }
      }
      for (Index t = 0; t < n_walked; ++t) {
        const auto leaf = leaves.row(-1 - nodes[t]);
        for (Index k = 0; k < outputs.cols; ++k) outputs(i, k) += leaf[k];
      }
    }
  }
  for (Index i = 0; i < inputs.rows; ++i) {
    for (double& output : outputs.row(i)) output = output / double(roots.cols()) + floor;
    if (floor > 0) log_in_place(outputs.row(i));
    for (double& output : outputs.row(i)) output *= factor;
  }
}

Forest train_forest(MatrixView<const double> inputs, const Targets& targets,
                    const ForestSettings& settings, Stream stream, const Context& context) {
  constexpr Index trees_at_once = 8;
  const FloatMatrix columns = FloatMatrix(inputs).transposed();
  const Index n_rows =
      std::min(settings.most_rows, Index(std::ceil(settings.row_share * double(inputs.rows))));
  ForestBuilder builder(targets);
  while (builder.n_trees() < settings.most_trees && builder.n_splits() < settings.most_splits) {
    std::array<Tree, trees_at_once> trees;
    parallel_for(context, trees_at_once, [&](Index t) {
      const Stream own = stream.at(builder.n_trees() + t);
      std::vector<Index> rows = permutation(inputs.rows, Random(own.at(0)));
      rows.resize(n_rows);
      trees[t] = TreeGrower(columns, targets, settings.tries, own.at(1)).grow(std::move(rows), 1);
    });
    for (const Tree& tree : trees) builder.add(tree);
  }
  return builder.forest(inputs.cols,
                        targets.are_classes() ? settings.floor / double(targets.n_outputs()) : 0);
}

std::vector<std::vector<Index>> tree_leaves(const FloatMatrix& columns, const Targets& targets,
                                            Index leaf_rows, Stream stream) {
  const Tree tree = TreeGrower(columns, targets, ForestSettings().tries, stream)
                        .grow(index_range(columns.cols()), leaf_rows);
  std::vector<std::vector<Index>> leaves;
  leaves.reserve(tree.leaves.size());
  for (const auto rows : tree.leaves) leaves.emplace_back(rows.begin(), rows.end());
  return leaves;
}

}  // namespace fewsense
