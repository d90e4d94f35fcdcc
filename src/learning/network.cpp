#include "learning/network.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/parallel.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/cpu/weighted_rows.hpp"
#include "learning/linear.hpp"

namespace fewsense {

Network Network::random(std::span<const Index> widths, Stream stream) {
  Network network;
  Random random(stream);
  for (std::size_t i = 0; i + 1 < widths.size(); ++i) {
    Layer layer{FloatMatrix(widths[i], widths[i + 1]), FloatMatrix(1, widths[i + 1])};
    const double bound = 1 / std::sqrt(double(widths[i]));
    for (float& weight : layer.weights) weight = float(bound * (2 * random.uniform() - 1));
    network.layers.push_back(std::move(layer));
  }
  return network;
}

Index Network::workspace_size() const {
  Index size = 0;
  for (const Layer& layer : layers) size += layer.weights.cols();
  return size;
}

void Network::check() const {
  require(!layers.empty(), "the network has no layers");
  Index width = n_inputs();
  const auto finite = [](float value) { return std::isfinite(value); };
  for (const auto& [weights, bias] : layers) {
    require(!weights.empty() && weights.rows() == width && bias.rows() == 1 &&
                bias.cols() == weights.cols(),
            "the network's layers do not fit together");
    require(std::ranges::all_of(weights, finite) && std::ranges::all_of(bias, finite),
            "the network has a weight that is not finite");
    width = weights.cols();
  }
}

void Network::apply(MatrixView<const double> inputs, MatrixView<double> outputs,
                    std::span<double> workspace) const {
  for (const Layer& layer : layers) {
    const bool last = &layer == &layers.back();
    const auto sums = last ? outputs : take(workspace, inputs.rows, layer.weights.cols());
    for (Index i = 0; i < sums.rows; ++i) std::ranges::fill(sums.row(i), 0.0);
    add_product(inputs, layer.weights, sums);
    const double floor = last ? std::numeric_limits<double>::lowest() : 0;
    dispatch([&](auto isa) { add_bias_kernel(isa, layer.bias.data(), floor, sums); });
    inputs = sums;
  }
}

void Network::scale_outputs(double factor) {
  for (float& weight : layers.back().weights) weight *= float(factor);
  for (float& bias : layers.back().bias) bias *= float(factor);
}

NetworkTrainer::Parameters::Parameters(Backend& backend, const FloatMatrix& start)
    : values(backend, start),
      gradient(backend, start.rows(), start.cols()),
      first(backend, start.rows(), start.cols()),
      second(backend, start.rows(), start.cols()) {}

NetworkTrainer::NetworkTrainer(Backend& backend, const Network& start, Index max_batch_rows)
    : backend_(backend), ones_(backend, FloatMatrix(max_batch_rows, 1, 1)) {
  for (const Layer& layer : start.layers) {
    const Array<float> outputs(backend, max_batch_rows, layer.weights.cols());
    const bool last = &layer == &start.layers.back();
    layers_.push_back({{backend, layer.weights},
                       {backend, layer.bias},
                       outputs,
                       last ? outputs : Array<float>(backend, outputs.rows(), outputs.cols())});
  }
}

MatrixView<float> NetworkTrainer::forward(MatrixView<const float> inputs) {
  inputs_ = inputs;
  for (const LayerState& layer : layers_) {
    const MatrixView<float> outputs = layer.outputs.top(inputs.rows);
    const float floor = &layer == &layers_.back() ? std::numeric_limits<float>::lowest() : 0;
    backend_.multiply(inputs, layer.weights.values.view(), outputs);
    backend_.run(
        AddBias{outputs.rows, outputs.cols, layer.bias.values.data(), floor, outputs.data});
    inputs = outputs;
  }
  return layers_.back().outputs.top(inputs.rows);
}

void NetworkTrainer::descend(double learning_rate, double weight_decay,
                             MatrixView<float> input_gradient) {
  const AdamRule rule(learning_rate, ++step_);
  const Index n = inputs_.rows;
  const auto update = [&](const Parameters& p, double keep) {
    backend_.run(AdamDescent{1, p.values.rows() * p.values.cols(), rule, float(keep),
                             p.gradient.data(), p.first.data(), p.second.data(), p.values.data()});
  };
  for (Index i = std::ssize(layers_) - 1; i >= 0; --i) {
    const LayerState& layer = layers_[i];
    const MatrixView<float> gradient = layer.output_gradient.top(n);
    const MatrixView<const float> inputs = i == 0 ? inputs_ : layers_[i - 1].outputs.top(n);
    const MatrixView<float> below = i == 0 ? input_gradient : layers_[i - 1].output_gradient.top(n);
    backend_.multiply(transpose(inputs), gradient, layer.weights.gradient.view());
    backend_.multiply(transpose(ones_.top(n)), gradient, layer.bias.gradient.view());
    if (below.data != nullptr) {
      backend_.multiply(gradient, transpose(layer.weights.values.view()), below);
    }
    if (i > 0) backend_.run(BlockInactive{n, below.cols, inputs.data, below.data});
    update(layer.weights, 1 - learning_rate * weight_decay);
    update(layer.bias, 1);
  }
}

Network NetworkTrainer::network() const {
  Network network;
  for (const LayerState& layer : layers_) {
    network.layers.push_back({layer.weights.values.download(), layer.bias.values.download()});
  }
  return network;
}

namespace {

/// The factor on the learning rate at a step.
double annealed(Index step, Index n_steps) {
  constexpr double rise = 0.05;
  const double done = (double(step) + 0.5) / double(n_steps);
  return std::min(done / rise, (1 - done) / (1 - rise));
}

}  // namespace

bool NetworkTrainer::train(const TrainingSchedule& schedule, const TrainingStep& step,
                           const Context& context) {
  for (Index index = 0; index < schedule.steps; ++index) {
    const double done = double(index) / double(schedule.steps);
    if (index % 64 == 0 && !schedule.stage.empty()) report_progress(context, schedule.stage, done);
    const double annealing = annealed(index, schedule.steps);
    step.loss_gradient(forward(step.next_batch()));
    descend(schedule.learning_rate * annealing, schedule.weight_decay, step.input_gradient);
    if (step.after && !step.after(index, annealing)) return false;
  }
  return true;
}

Network train_classifier(NoisyBatches& batches, std::span<const int> labels, const Network& start,
                         const TrainingSchedule& schedule, const Context& context) {
  const auto backend = make_cpu_backend(context);
  NetworkTrainer trainer(*backend, start, batches.batch_rows());
  const auto cross_entropy = [&](MatrixView<float> scores) {
    backend->run(CrossEntropyGradient{scores.rows, scores.cols, batches.rows().data(),
                                      labels.data(), scores.data});
  };
  trainer.train(schedule, {[&] { return batches.next().view(); }, cross_entropy}, context);
  return trainer.network();
}

}  // namespace fewsense
