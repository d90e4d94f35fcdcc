#include "learning/forest.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "kernels/vector_math.hpp"
#include "learning/tree.hpp"

namespace fewsense {
namespace {

/// Gathers trees into a forest. All the pure leaves of one class, or of one row, share a number.
class ForestBuilder {
 public:
  explicit ForestBuilder(const Targets& targets)
      : targets_(targets), pure_leaves_(std::max(targets.n_rows(), targets.n_outputs()), -1) {}

  Index n_trees() const { return std::ssize(roots_); }
  Index n_splits() const { return std::ssize(splits_) / 4; }

  void add(const Tree& tree) {
    add_splits(tree, [&](Index leaf) { return leaf_of(tree.leaves[leaf]); });
  }

  /// `outputs` has a row for each of its leaves.
  void add(const Tree& tree, const FloatMatrix& outputs) {
    add_splits(tree, [&](Index leaf) { return std::ssize(leaves_) / outputs.cols() + leaf; });
    leaves_.insert(leaves_.end(), outputs.begin(), outputs.end());
  }

  Forest forest(Index n_inputs, double floor) const {
    const auto table = [](const std::vector<float>& cells, Index width) {
      return FloatMatrix(MatrixView<const float>{cells.data(), std::ssize(cells) / width, width});
    };
    return {n_inputs, table(roots_, n_trees()), table(splits_, 4),
            table(leaves_, targets_.n_outputs()), floor};
  }

 private:
  void add_splits(const Tree& tree, auto number_of_leaf) {
    const auto first = float(n_splits());
    const auto renumbered = [&](float node) {
      return node >= 0 ? first + node : float(-1 - number_of_leaf(Index(-1 - node)));
    };
    roots_.push_back(renumbered(tree.splits.empty() ? -1 : 0));
    for (const auto& [input, threshold, below, above] : tree.splits)
      splits_.insert(splits_.end(), {input, threshold, renumbered(below), renumbered(above)});
  }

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
      trees[t] = grow_tree(columns, targets, std::move(rows), 1, settings.tries, own.at(1));
    });
    for (const Tree& tree : trees) builder.add(tree);
  }
  return builder.forest(inputs.cols,
                        targets.are_classes() ? settings.floor / double(targets.n_outputs()) : 0);
}

Forest train_boosted_trees(MatrixView<const double> inputs, const Targets& classes,
                           const BoostingSettings& settings, Stream stream,
                           const Context& context) {
  const FloatMatrix columns = FloatMatrix(inputs).transposed();
  const Index n_classes = classes.n_outputs();
  const Eigen::RowVectorXf priors = (as_eigen(classes.values).colwise().sum().array() + 0.5F).log();
  FloatMatrix scores(inputs.rows, n_classes);
  as_eigen(scores).rowwise() = priors;
  Targets errors{classes.values};
  ForestBuilder builder(classes);
  for (Index t = 0; t < settings.n_trees; ++t) {
    check_cancelled(context);
    FloatMatrix chances = scores;
    softmax_rows(chances.view());
    as_eigen(errors.values) = as_eigen(classes.values) - as_eigen(chances);
    const Tree tree =
        grow_tree(columns, errors, index_range(inputs.rows),
                  Index(settings.leaf_share * double(inputs.rows)), settings.tries, stream.at(t));
    FloatMatrix steps(std::ssize(tree.leaves), n_classes);
    std::vector<float> curvatures(n_classes);
    for (Index leaf = 0; leaf < steps.rows(); ++leaf) {
      const auto step = steps.row(leaf);
      std::ranges::fill(curvatures, float(settings.ridge));
      for (const Index row : tree.leaves[leaf]) {
        for (Index c = 0; c < n_classes; ++c) {
          step[c] += errors.values(row, c);
          curvatures[c] += chances(row, c) * (1 - chances(row, c));
        }
      }
      as_vector(step).array() *= float(settings.rate) / as_vector(curvatures).array();
      for (const Index row : tree.leaves[leaf]) {
        for (Index c = 0; c < n_classes; ++c) scores(row, c) += step[c];
      }
    }
    if (t == 0) as_eigen(steps).rowwise() += priors;
    builder.add(tree, steps);
  }
  Forest forest = builder.forest(inputs.cols, 0);
  forest.factor = double(settings.n_trees);
  return forest;
}

std::vector<std::vector<Index>> tree_leaves(const FloatMatrix& columns, const Targets& targets,
                                            Index leaf_rows, Stream stream) {
  const Tree tree = grow_tree(columns, targets, index_range(columns.cols()), leaf_rows,
                              ForestSettings().tries, stream);
  std::vector<std::vector<Index>> leaves;
  leaves.reserve(tree.leaves.size());
  for (const auto rows : tree.leaves) leaves.emplace_back(rows.begin(), rows.end());
  return leaves;
}

}  // namespace fewsense
