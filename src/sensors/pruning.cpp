// Optimal brain surgery (Hassibi and Stork 1993) on a network's first layer. With P the inverse of
// the inputs' covariance and W their weights, the hidden units lose tr(W_dᵀ P_dd⁻¹ W_d) of variance
// without device d, once its weights have moved to the other inputs: W -= P_·d P_dd⁻¹ W_d.

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "kernels/vector_math.hpp"
#include "learning/batches.hpp"
#include "learning/network.hpp"
#include "sensors/nonlinear.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {
namespace {

constexpr const PruningSettings& pruning = settings.pruning;

/// The design's devices, and as many others as fit, those that say most alone first.
Devices devices_to_prune(const Pool& pool, Devices devices, Index most_columns) {
  std::vector<double> strengths;
  for (const Index device : pool.devices) {
    strengths.push_back(
        as_eigen(pool.cross).middleCols(pool.first_column(device), pool.width(device)).norm());
  }
  const Devices design = devices;
  Index n_columns = std::ssize(pool.columns_of(design));
  for (const Index i : top_indices(strengths, most_columns)) {
    const Index device = pool.devices[i];
    if (strengths[i] == 0 || std::ranges::count(design, device) > 0) continue;
    n_columns += pool.width(device);
    if (n_columns > most_columns) break;
    devices.push_back(device);
  }
  return devices;
}

class PrunedNetwork {
 public:
  PrunedNetwork(const Pool& pool, SearchRows rows, Devices devices)
      : pool_(pool),
        stream_(pool.problem.context.seed, "pruning"),
        rows_(std::move(rows)),
        devices_(std::move(devices)) {
    keep_cells(pool.columns_of(devices_));
    const Index n = rows_.cells.cols();
    const auto clip = float(pruning.clip);
    as_eigen(rows_.cells) = as_eigen(rows_.cells).cwiseMax(-clip).cwiseMin(clip);
    const Eigen::RowVectorXf means = as_eigen(rows_.cells).colwise().mean();
    as_eigen(rows_.cells).rowwise() -= means;
    FloatMatrix gram(n, n);
    lower_gram(transpose(rows_.cells), gram);
    Matrix lower(gram.view());
    as_eigen(lower) /= double(rows_.cells.rows());
    as_eigen(lower).diagonal().array() += pruning.noise * pruning.noise;
    require(cholesky(lower), "the columns' covariance is not finite");
    Matrix inverse(n, n);
    as_eigen(inverse).setIdentity();
    solve_cholesky(lower, inverse);
    precision_ = FloatMatrix(inverse.view());
    network_ = Network::random(std::array{n, pruning.hidden_units, rows_.targets.n_outputs()},
                               stream_.at(0));
    number_inputs();
  }

  const Devices& devices() const { return devices_; }

  void train(Index round, Index steps) {
    const Context& context = pool_.problem.context;
    const Targets& targets = rows_.targets;
    NoisyBatches batches(rows_.cells, std::vector(rows_.cells.cols(), pruning.noise),
                         stream_.at(1 + round));
    const auto backend = make_cpu_backend(context);
    NetworkTrainer trainer(*backend, network_, batches.batch_rows());
    const auto loss_gradient = [&](MatrixView<float> outputs) {
      if (targets.are_classes()) softmax_rows(outputs);
      for (Index i = 0; i < outputs.rows; ++i) {
        const Index row = batches.rows()[i];
        as_vector(outputs.row(i)) =
            rows_.weights[row] / float(outputs.rows) *
            (as_vector(outputs.row(i)) - as_vector(targets.values.row(row)));
      }
    };
    trainer.train({{}, steps, pruning.learning_rate, pruning.weight_decay},
                  {[&] { return batches.next().view(); }, loss_gradient}, context);
    network_ = trainer.network();
    const Eigen::ArrayXf lengths = as_eigen(weights()).rowwise().norm().array() + 1e-20F;
    as_eigen(weights()).array().colwise() *=
        (1 - float(pruning.group_penalty) * lengths.mean() / lengths).max(0.0F);
  }

  /// What would be lost without each of `devices()`, for the root of its cost under a budget.
  std::vector<double> saliencies() {
    const Rules& rules = pool_.problem.rules;
    std::vector<double> saliencies(devices_.size());
    for (std::size_t d = 0; d < devices_.size(); ++d) {
      const Index first = first_inputs_[d];
      const Index width = pool_.width(devices_[d]);
      if (width == 1) {
        saliencies[d] = as_vector(weights().row(first)).squaredNorm() / precision_(first, first);
      } else {
        Matrix lower(precision_.view().block(first, first, width, width));
        Matrix whitened(weights().view().row_range(first, first + width));
        if (cholesky(lower)) solve_lower(lower, whitened);
        saliencies[d] = as_eigen(whitened).squaredNorm();
      }
      if (rules.budget) saliencies[d] /= std::sqrt(rules.costs[devices_[d]]) + 1e-15;
    }
    return saliencies;
  }

  /// Drops the least salient devices one by one, but none of `design`.
  void drop_to(Index count, const Devices& design) {
    std::vector<char> stays;
    for (const Index device : devices_) stays.push_back(std::ranges::count(design, device) > 0);
    while (std::ssize(devices_) > std::max(count, std::ssize(design))) {
      check_cancelled(pool_.problem.context);
      const std::vector<double> losses = saliencies();
      Index least = -1;
      for (Index d = 0; d < std::ssize(losses); ++d) {
        if (stays[d] == 0 && (least < 0 || losses[d] < losses[least])) least = d;
      }
      for (Index j = 0; j < pool_.width(devices_[least]); ++j) cut(first_inputs_[least] + j);
      devices_.erase(devices_.begin() + least);
      first_inputs_.erase(first_inputs_.begin() + least);
      stays.erase(stays.begin() + least);
    }
    std::vector<Index> kept;
    for (std::size_t d = 0; d < devices_.size(); ++d) {
      for (Index j = 0; j < pool_.width(devices_[d]); ++j) kept.push_back(first_inputs_[d] + j);
    }
    keep_cells(kept);
    keep(weights(), kept, index_range(pruning.hidden_units));
    keep(precision_, kept, kept);
    number_inputs();
  }

 private:
  FloatMatrix& weights() { return network_.layers.front().weights; }

  static void keep(FloatMatrix& matrix, std::span<const Index> rows,
                   std::span<const Index> columns) {
    auto kept = FloatMatrix::unset(std::ssize(rows), std::ssize(columns));
    as_eigen(kept) = as_eigen(matrix)(rows, columns);
    matrix = std::move(kept);
  }

  void keep_cells(std::span<const Index> columns) {
    keep(rows_.cells, index_range(rows_.cells.rows()), columns);
  }

  void number_inputs() {
    first_inputs_.clear();
    Index next = 0;
    for (const Index device : devices_)
      first_inputs_.push_back(std::exchange(next, next + pool_.width(device)));
  }

  void cut(Index input) {
    const FloatMatrix ties(precision_.view().row_range(input, input + 1));
    const FloatMatrix moved(weights().view().row_range(input, input + 1));
    multiply(transpose(ties), moved, weights(), -1 / ties(0, input), 1.0F);
    multiply(transpose(ties), ties, precision_, -1 / ties(0, input), 1.0F);
  }

  const Pool& pool_;
  Stream stream_;
  /// Its cells are those of the network's inputs.
  SearchRows rows_;
  Devices devices_;
  std::vector<Index> first_inputs_;
  FloatMatrix precision_;
  Network network_;
};

}  // namespace

Devices prune_network(const Pool& pool, SearchRows rows, const Devices& start, Index n_kept) {
  PrunedNetwork network(pool, std::move(rows), devices_to_prune(pool, start, pruning.most_columns));
  const Index steps = std::clamp(Index(pruning.passes * double(pool.cells.rows()) / 128),
                                 pruning.least_steps, pruning.most_steps);
  Devices design = start;
  for (Index round = 0; network.devices().size() > design.size(); ++round) {
    network.train(round, round == 0 ? pruning.first_round_factor * steps : steps);
    // The most salient design that keeps the limits is spared, so one is always left.
    const Devices& alive = network.devices();
    Devices order(start.begin(), start.begin() + n_kept);
    for (const Index d : top_indices(network.saliencies(), std::ssize(alive)))
      order.push_back(alive[d]);
    const Devices salient = pool.search().forward(nullptr, order);
    const auto is_alive = [&](Index device) { return std::ranges::count(alive, device) > 0; };
    if (std::ranges::all_of(salient, is_alive)) design = salient;
    const double ratio = double(design.size()) / double(alive.size());
    const double share = std::pow(ratio, 1 / double(std::max<Index>(1, pruning.rounds - round)));
    network.drop_to(
        std::min(std::ssize(alive) - 1, Index(std::lround(share * double(alive.size())))), design);
  }
  return design;
}

}  // namespace fewsense::sensors
