#include "learning/network.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "kernels/cpu/weighted_rows.hpp"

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

void Network::apply(std::span<const double> inputs, std::span<double> outputs,
                    std::span<double> workspace) const {
  for (const Layer& layer : layers) {
    const bool last = &layer == &layers.back();
    const Index width = layer.weights.cols();
    const std::span<double> sums = last ? outputs : workspace.first(width);
    std::ranges::copy(layer.bias, sums.begin());
    add_weighted_rows(inputs, layer.weights, sums);
    if (last) return;
    for (double& sum : sums) sum = std::max(sum, 0.0);
    inputs = sums;
    workspace = workspace.subspan(width);
  }
}

Matrix Network::apply(MatrixView<const double> inputs) const {
  Matrix outputs;
  for (const Layer& layer : layers) {
    Matrix sums = Matrix::unset(inputs.rows, layer.weights.cols());
    multiply(inputs, Matrix(layer.weights.view()), sums);
    const double floor = &layer == &layers.back() ? std::numeric_limits<double>::lowest() : 0;
    dispatch([&](auto isa) { add_bias_kernel(isa, layer.bias.data(), floor, sums.view()); });
    outputs = std::move(sums);
    inputs = outputs.view();
  }
  return outputs;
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

double annealed(Index step, Index n_steps) {
  constexpr double rise = 0.05;
  const double done = (double(step) + 0.5) / double(n_steps);
  return std::min(done / rise, (1 - done) / (1 - rise));
}

Network train_classifier(const FloatMatrix& features, std::span<const int> labels, Index n_classes,
                         const NetworkOptions& options, Stream stream, const Context& context) {
  const auto backend = make_cpu_backend(context);
  const Index n_rows = features.rows();
  const Index batch_rows = std::min(options.batch_rows, n_rows);
  const Index batches = n_rows / batch_rows;
  std::vector<Index> widths = {features.cols()};
  widths.insert(widths.end(), options.hidden.begin(), options.hidden.end());
  widths.push_back(n_classes);

  NetworkTrainer trainer(*backend, Network::random(widths, stream.at(0)), batch_rows);
  FloatMatrix batch(batch_rows, features.cols());
  std::vector<std::int32_t> order;
  for (Index step = 0; step < options.steps; ++step) {
    if (step % batches == 0) {
      const std::vector<Index> shuffled = permutation(n_rows, Random(stream.at(1 + step)));
      order.assign(shuffled.begin(), shuffled.end());
    }
    const std::int32_t* const rows = order.data() + step % batches * batch_rows;
    backend->run(GatherRows{batch_rows, batch.cols(), features.data(), rows, batch.data()});
    const MatrixView<float> scores = trainer.forward(batch);
    backend->run(CrossEntropyGradient{batch_rows, n_classes, rows, labels.data(), scores.data});
    trainer.descend(options.learning_rate * annealed(step, options.steps), options.weight_decay);
  }
  return trainer.network();
}

}  // namespace fewsense
