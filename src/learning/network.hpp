#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "backend/backend.hpp"
#include "kernels/random.hpp"
#include "learning/batches.hpp"
#include "learning/linear.hpp"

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

  /// On this thread, without allocating. The workspace has `workspace_size` numbers for each row.
  void apply(MatrixView<const double> inputs, MatrixView<double> outputs,
             std::span<double> workspace) const;
  /// Multiplies the outputs by a factor, such as a calibration.
  void scale_outputs(double factor);
};

void visit_fields(Network& network, auto&& visit) { visit("layers", network.layers); }

struct TrainingSchedule {
  /// What progress is reported as, if it is.
  std::string_view stage;
  Index steps = 1000;
  /// It rises to this over a twentieth of the steps, and then falls straight to zero.
  double learning_rate = 0.01;
  double weight_decay = 0.01;
};

struct TrainingStep {
  std::function<MatrixView<const float>()> next_batch;
  /// Replaces the network's outputs for that batch with the gradient of their mean loss.
  std::function<void(MatrixView<float> outputs)> loss_gradient;
  /// If not empty, it receives the gradient for the batch, for whatever made the batch.
  MatrixView<float> input_gradient;
  /// If set, it is called with the learning rate's factor after each step. False stops the
  /// training.
  std::function<bool(Index step, double annealing)> after;
};

/// A network being trained on a backend, with any loss.
class NetworkTrainer {
 public:
  NetworkTrainer(Backend& backend, const Network& start, Index max_batch_rows);

  /// Returns false if it was stopped early.
  bool train(const TrainingSchedule& schedule, const TrainingStep& step, const Context& context);

  /// The halves of one step, for a network that learns beside something else. Between them, replace
  /// the outputs with the loss's gradient, and leave `inputs` as they are.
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

/// Minimises the cross-entropy of the labels, which are those of the batches' table.
Network train_classifier(NoisyBatches& batches, std::span<const int> labels, const Network& start,
                         const TrainingSchedule& schedule, const Context& context);

}  // namespace fewsense
