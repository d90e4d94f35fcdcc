// The stages that turn rows into rows: transforms of the readings, features and models.
#pragma once

#include <array>
#include <limits>
#include <string_view>
#include <variant>

#include "learning/forest.hpp"
#include "learning/linear.hpp"
#include "learning/network.hpp"
#include "learning/normal_scores.hpp"
#include "learning/radial_basis.hpp"
#include "pipeline/count_limits.hpp"

namespace fewsense {

/// (input - mean) * scale.
struct Standardiser {
  std::vector<double> mean;
  std::vector<double> scale;

  Index n_inputs() const { return std::ssize(mean); }
  Index n_outputs() const { return n_inputs(); }
  Index workspace_size() const { return 0; }
  void check() const;
  void apply(MatrixView<const double> inputs, MatrixView<double> outputs, std::span<double>) const;
};

void visit_fields(Standardiser& map, auto&& visit) {
  visit("mean", map.mean);
  visit("scale", map.scale);
}

/// log(1 + count). A row whose live counts sum to more than `most_total` is first scaled down to
/// that, so that no later stage finds it strange for its depth.
struct LogCounts {
  Index size = 0;
  double most_total = std::numeric_limits<double>::infinity();
  /// The pipeline screens the counts with these.
  CountLimits limits;

  Index n_inputs() const { return size; }
  Index n_outputs() const { return size; }
  Index workspace_size() const { return 0; }
  void check() const;
  void apply(MatrixView<const double> inputs, MatrixView<double> outputs, std::span<double>) const;
};

void visit_fields(LogCounts& map, auto&& visit) {
  visit("size", map.size);
  visit("most_total", map.most_total);
  visit("limits", map.limits);
}

/// `count_features` of counts that are given as log(1 + count). A row whose total is outside the
/// range that the model knows is first scaled to the nearest end of it.
struct CountShares {
  Index size = 0;
  double least_total = 0;
  double most_total = 0;
  /// Real counts come in bursts, and masks that overlap count a word twice, so a model's confidence
  /// grows too fast with the total. Its scores are divided by (1 + total) to this power.
  double exponent = 0;

  Index n_inputs() const { return size; }
  Index n_outputs() const { return size + 1; }
  Index workspace_size() const { return size; }
  void check() const;
  /// Also multiplies each row's `evidence` by the factor for its scores, which is less still for a
  /// row that had to be scaled up.
  void apply(MatrixView<const double> inputs, MatrixView<double> outputs,
             std::span<double> workspace, std::span<double> evidence = {}) const;
};

void visit_fields(CountShares& map, auto&& visit) {
  visit("size", map.size);
  visit("least_total", map.least_total);
  visit("most_total", map.most_total);
  visit("exponent", map.exponent);
}

/// Any of them. Each has the members of `Linear`: `apply` takes any number of rows, with
/// `workspace_size` numbers for each, and does not allocate.
struct Map {
  std::variant<Standardiser, NormalScores, LogCounts, CountShares, Linear, RadialBasis, Network,
               Forest>
      stage;
  /// Their names in a design file.
  static constexpr std::array<std::string_view, 8> kinds{
      "standardise", "normal_scores", "log_counts", "count_shares",
      "linear",      "radial_basis",  "network",    "forest"};

  /// An empty one of a kind; refuses a name that is none.
  static Map of_kind(std::string_view kind);

  std::string_view kind() const { return kinds[stage.index()]; }
  Index n_inputs() const;
  Index n_outputs() const;
  Index workspace_size() const;
  void check() const;
  void apply(MatrixView<const double> inputs, MatrixView<double> outputs,
             std::span<double> workspace, std::span<double> evidence = {}) const;
};

void visit_fields(Map& map, auto&& visit) {
  std::string kind(map.kind());
  visit("kind", kind);
  if (kind != map.kind()) map = Map::of_kind(kind);
  std::visit([&](auto& stage) { visit_fields(stage, visit); }, map.stage);
}

}  // namespace fewsense
