#include "pipeline/maps.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/operations/features.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense {

void Standardiser::check() const {
  require(
      scale.size() == mean.size() && as_vector(mean).allFinite() && as_vector(scale).allFinite(),
      "the readings' means and scales do not fit together");
}

void Standardiser::apply(MatrixView<const double> inputs, MatrixView<double> outputs,
                         std::span<double>) const {
  for (Index i = 0; i < inputs.rows; ++i) {
    for (Index j = 0; j < inputs.cols; ++j) outputs(i, j) = (inputs(i, j) - mean[j]) * scale[j];
  }
}

void LogCounts::check() const {
  require(most_total > 0, "most_total is ", most_total, ", but must be positive");
  limits.check(size);
}

void LogCounts::apply(MatrixView<const double> inputs, MatrixView<double> outputs,
                      std::span<double>) const {
  for (Index i = 0; i < inputs.rows; ++i) {
    const auto counts = as_vector(inputs.row(i)).array();
    double total = counts.sum();
    if (std::isnan(total)) total = counts.isNaN().select(0, counts).sum();
    as_vector(outputs.row(i)) = counts * (total > most_total ? most_total / total : 1) + 1;
  }
  log_in_place(std::span(outputs.data, outputs.rows * size));
}

void CountShares::check() const {
  require_between("exponent", exponent, -1, 1);
  require_between("most_total", most_total, 0, 1e300);
  require_between("least_total", least_total, 0, most_total);
}

void CountShares::apply(MatrixView<const double> inputs, MatrixView<double> outputs,
                        std::span<double> workspace, std::span<double> evidence) const {
  const auto counts = take(workspace, inputs.rows, size);
  as_eigen(counts) = as_eigen(inputs).cwiseMax(0.0).cwiseMin(100.0);
  exp_in_place(std::span(counts.data, counts.rows * size));
  as_eigen(counts).array() -= 1;
  for (Index i = 0; i < inputs.rows; ++i) {
    const double total = as_vector(counts.row(i)).sum();
    const double known = std::clamp(total, least_total, most_total);
    if (total > 0) as_vector(counts.row(i)) *= known / total;
    count_features(counts.row(i).data(), size, known, outputs.row(i).data());
    if (evidence.empty()) continue;
    evidence[i] *= (total < known ? total / known : 1) * std::pow(1 + known, -exponent);
  }
}

Map Map::of_kind(std::string_view kind) {
  const std::size_t wanted = std::ranges::find(kinds, kind) - kinds.begin();
  require(wanted < kinds.size(), "the decoder has a stage of an unknown kind");
  Map map;
  [&]<std::size_t... index>(std::index_sequence<index...>) {
    ((index == wanted ? void(map.stage.emplace<index>()) : void()), ...);
  }(std::make_index_sequence<kinds.size()>());
  return map;
}

Index Map::n_inputs() const {
  return std::visit([](const auto& map) { return map.n_inputs(); }, stage);
}

Index Map::n_outputs() const {
  return std::visit([](const auto& map) { return map.n_outputs(); }, stage);
}

Index Map::workspace_size() const {
  return std::visit([](const auto& map) { return map.workspace_size(); }, stage);
}

void Map::check() const {
  std::visit([](const auto& map) { map.check(); }, stage);
  require_between("a stage's inputs", double(n_inputs()), 1, 1e8);
}

void Map::apply(MatrixView<const double> inputs, MatrixView<double> outputs,
                std::span<double> workspace, std::span<double> evidence) const {
  std::visit(
      [&](const auto& map) {
        if constexpr (requires { map.apply(inputs, outputs, workspace, evidence); }) {
          map.apply(inputs, outputs, workspace, evidence);
        } else {
          map.apply(inputs, outputs, workspace);
        }
      },
      stage);
}

}  // namespace fewsense
