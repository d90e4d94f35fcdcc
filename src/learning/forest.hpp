// Ensembles of trees: extremely randomised (Geurts, Ernst and Wehenkel 2006), and boosted.
#pragma once

#include <span>
#include <vector>

#include "fewsense/context.hpp"
#include "kernels/random.hpp"
#include "learning/targets.hpp"

namespace fewsense {

/// The mean, over trees, of the leaf that a sample falls in. A node is a whole number: n >= 0 is
/// row n of `splits`, and n < 0 is row -1 - n of `leaves`.
struct Forest {
  Index width = 0;
  /// 1 x trees: the first node of each.
  FloatMatrix roots;
  /// splits x 4: an input, a threshold, the next node if the input is at most that, and the next
  /// if it is more. A split comes before those below it.
  FloatMatrix splits;
  /// leaves x outputs.
  FloatMatrix leaves;
  /// If above 0, the means are probabilities, and an output is log(mean + floor).
  double floor = 0;
  /// Multiplies the outputs last.
  double factor = 1;

  Index n_inputs() const { return width; }
  Index n_outputs() const { return leaves.cols(); }
  Index workspace_size() const { return 0; }
  void check() const;
  void apply(MatrixView<const double> inputs, MatrixView<double> outputs,
             std::span<double> = {}) const;
};

void visit_fields(Forest& forest, auto&& visit) {
  visit("width", forest.width);
  visit("roots", forest.roots);
  visit("splits", forest.splits);
  visit("leaves", forest.leaves);
  visit("floor", forest.floor);
  visit("factor", forest.factor);
}

struct ForestSettings {
  /// Trees are added up to this number, or until they have `most_splits`, which is a megabyte.
  Index most_trees = 96;
  Index most_splits = 64'000;
  /// Each tree sees this share of the rows, which smooths the mean where labels are noisy, and no
  /// more than `most_rows`, so that the splits go round enough trees.
  double row_share = 0.8;
  Index most_rows = 6000;
  /// A split is the best of this many random ones for each root of the number of inputs.
  double tries = 1;
  /// No tree voting for a class does not make it impossible. The classes share this chance.
  double floor = 0.05;
};

/// Every tree is grown until its leaves are pure, so leaves can share the rows of one small table.
Forest train_forest(MatrixView<const double> inputs, const Targets& targets,
                    const ForestSettings& settings, Stream stream, const Context& context);

struct BoostingSettings {
  Index n_trees = 150;
  /// The share of Newton's step that each tree takes.
  double rate = 0.06;
  /// A node is split if it has more than this share of the rows.
  double leaf_share = 0.12;
  double tries = 2;
  /// Added to a leaf's curvature, so that a few rows cannot take a long step.
  double ridge = 5;
};

/// Gradient boosting (Friedman 2001) of the classes' log-probabilities, up to a constant.
Forest train_boosted_trees(MatrixView<const double> inputs, const Targets& classes,
                           const BoostingSettings& settings, Stream stream, const Context& context);

/// The rows in each leaf of one tree, which splits only nodes of more than `leaf_rows`.
/// `columns` is inputs x rows.
std::vector<std::vector<Index>> tree_leaves(const FloatMatrix& columns, const Targets& targets,
                                            Index leaf_rows, Stream stream);

}  // namespace fewsense
