#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/backend.hpp"
#include "kernels/random.hpp"

namespace fewsense {

struct Layer {
  /// inputs x outputs.
  FloatMatrix weights;
  /// 1 x outputs.
  FloatMatrix bias;
};

void visit_fields(Layer& layer, auto&& visit) {
  visit("weights", layer.weights);
  visit("bias", layer.bias);
}

/// Linear layers with rectifiers between them. One layer alone is a linear model.
struct Network {
  std::vector<Layer> layers;

  /// `widths` runs from the inputs to the outputs.
  static Network random(std::span<const Index> widths, Stream stream);

  Index n_inputs() const { return layers.front().weights.rows(); }
  Index n_outputs() const { return layers.back().weights.cols(); }
  Index workspace_size() const;
  /// Refuses layers, as read from a file, that do not fit together.
  void check() const;

  /// The outputs for one sample, without allocating.
  void apply(std::span<const double> inputs, std::span<double> outputs,
             std::span<double> workspace) const;
  /// samples x outputs, on this thread.
  Matrix apply(MatrixView<const double> inputs) const;
  /// Multiplies the outputs by a factor, such as a calibration.
  void scale_outputs(double factor);
};

void visit_fields(Network& network, auto&& visit) { visit("layers", network.layers); }

/// A network being trained on a backend, with any loss: call `forward`, replace the outputs with
/// the loss's gradient, then call `descend`.
class NetworkTrainer {
 public:
  NetworkTrainer(Backend& backend, const Network& start, Index max_batch_rows);

  /// `inputs` must stay as they are until `descend`.
  MatrixView<float> forward(MatrixView<const float> inputs);
  /// One step of Adam with decoupled weight decay. Fills `input_gradient` unless it is empty.
  void descend(double learning_rate, double weight_decay, MatrixView<float> input_gradient = {});
  Network network() const;

 private:
  struct Parameters {
    Parameters(Backend& backend, const FloatMatrix& start);
    Array<float> values, gradient, first, second;
  };
  struct LayerState {
    Parameters weights, bias;
    Array<float> outputs, output_gradient;
  };

  Backend& backend_;
  std::vector<LayerState> layers_;
  Array<float> ones_;
  MatrixView<const float> inputs_;
  Index step_ = 0;
};

struct NetworkOptions {
  std::vector<Index> hidden = {128};
  Index steps = 1000;
  Index batch_rows = 128;
  /// The peak of `annealed`.
  double learning_rate = 0.01;
  double weight_decay = 0.01;
};

/// A learning rate's factor at a step: a short rise, then a straight fall to zero.
double annealed(Index step, Index n_steps);

/// Minimises the cross-entropy on features that are already standardised.
Network train_classifier(const FloatMatrix& features, std::span<const int> labels, Index n_classes,
                         const NetworkOptions& options, Stream stream, const Context& context);

}  // namespace fewsense
