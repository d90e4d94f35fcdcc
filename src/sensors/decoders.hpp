#pragma once

#include <algorithm>
#include <vector>

#include "design/decoder.hpp"
#include "learning/imputer.hpp"
#include "learning/network.hpp"

namespace fewsense::sensors {

/// What every sensor decoder does first: input = (reading - mean) * scale, and a model of the
/// inputs for when some are dead.
struct Inputs {
  std::vector<double> mean;
  std::vector<double> scale;
  Imputer imputer;

  Index size() const { return std::ssize(mean); }
  Index workspace_size() const { return size() + imputer.workspace_size(); }
  void check() const;
  /// One row of inputs, or several plausible ones if a reading is dead. They lie in the workspace.
  MatrixView<const double> plausible(std::span<const double> readings,
                                     std::span<double> workspace) const;
  /// Rows [begin, end) as inputs, NaN where dead.
  Matrix read(const Data& readings, Index begin, Index end) const;
};

void visit_fields(Inputs& inputs, auto&& visit) {
  visit("mean", inputs.mean);
  visit("scale", inputs.scale);
  visit("imputer", inputs.imputer);
}

/// One row of inputs or, if a reading is dead, `Imputer::n_completions` plausible ones.
struct Plausible {
  MatrixView<const double> rows;
  bool all_dead = false;
};

/// A decoder that averages its answers over plausible inputs.
struct InputDecoder : Decoder {
  Inputs inputs;

  Index n_readings() const final { return inputs.size(); }
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const final;
  virtual void answer(Plausible plausible, std::span<double> values, std::span<double> deviations,
                      std::span<double> workspace) const = 0;
};

/// Class probabilities: the softmax of a network's outputs. One layer is a linear classifier.
struct ClassDecoder final : InputDecoder {
  Network network;
  /// Up to a constant. They are the answer when every reading is dead.
  std::vector<double> log_priors;

  Index n_outputs() const override { return network.n_outputs(); }
  Index workspace_size() const override;
  void answer(Plausible plausible, std::span<double> values, std::span<double> deviations,
              std::span<double> workspace) const override;
  void decode_block(const Data& readings, Index begin, Index end, Answers& answers) const override;
  Record write() const override;
  void check_parts() const;
};

void visit_fields(ClassDecoder& decoder, auto&& visit) {
  visit("inputs", decoder.inputs);
  visit("network", decoder.network);
  visit("log_priors", decoder.log_priors);
}

/// A map from inputs to a few components: a linear term, and Gaussian bumps about some centres.
struct KernelModel {
  /// inputs x inputs, or empty if there are no centres. The bumps have unit width in inputs x
  /// metric.
  Matrix metric;
  /// centres x inputs, in that space.
  Matrix centres;
  /// (inputs + centres + 1) x components: the weights of the inputs, the bumps and a constant.
  Matrix weights;

  Index n_inputs() const { return weights.rows() - centres.rows() - 1; }
  /// samples x components, on this thread.
  Matrix apply(MatrixView<const double> inputs) const;
  /// samples x the rows of `weights`, on this thread.
  Matrix features(MatrixView<const double> inputs) const;
  /// The same for one sample, without allocating. The workspace is as long as the inputs.
  void features(std::span<const double> inputs, std::span<double> out,
                std::span<double> workspace) const;
};

void visit_fields(KernelModel& model, auto&& visit) {
  visit("metric", model.metric);
  visit("centres", model.centres);
  visit("weights", model.weights);
}

/// Target values or a field: baseline + components x patterns, with standard deviations.
struct ValueDecoder final : InputDecoder {
  KernelModel model;
  /// components x outputs.
  Matrix patterns;
  /// Each 1 x outputs, and NaN for an output that was never valid.
  Matrix baseline;
  Matrix deviation;
  /// How much unusual readings had widened the held-out errors from which `deviation` comes.
  double held_out_widening = 1;

  /// The factor on `deviation` for one row of inputs.
  double widening(std::span<const double> row) const {
    return std::max(1.0, inputs.imputer.widening(row) / held_out_widening);
  }

  Index n_outputs() const override { return patterns.cols(); }
  bool gives_deviations() const override { return true; }
  Index workspace_size() const override;
  void answer(Plausible plausible, std::span<double> values, std::span<double> deviations,
              std::span<double> workspace) const override;
  void decode_block(const Data& readings, Index begin, Index end, Answers& answers) const override;
  Record write() const override;
  void check_parts() const;
};

void visit_fields(ValueDecoder& decoder, auto&& visit) {
  visit("inputs", decoder.inputs);
  visit("model", decoder.model);
  visit("patterns", decoder.patterns);
  visit("baseline", decoder.baseline);
  visit("deviation", decoder.deviation);
  visit("held_out_widening", decoder.held_out_widening);
}

}  // namespace fewsense::sensors
