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

/// Class probabilities: the softmax of a network's outputs. One layer is a linear classifier.
struct ClassDecoder final : Decoder {
  Inputs inputs;
  Network network;

  Index n_readings() const override { return inputs.size(); }
  Index n_outputs() const override { return network.n_outputs(); }
  Index workspace_size() const override;
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const override;
  void decode_block(const Data& readings, Index begin, Index end, Answers& answers) const override;
  Record write() const override;
  void check_parts() const;
};

void visit_fields(ClassDecoder& decoder, auto&& visit) {
  visit("inputs", decoder.inputs);
  visit("network", decoder.network);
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
struct ValueDecoder final : Decoder {
  Inputs inputs;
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

  Index n_readings() const override { return inputs.size(); }
  Index n_outputs() const override { return patterns.cols(); }
  bool gives_deviations() const override { return true; }
  Index workspace_size() const override;
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const override;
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

/// For a design that reads very many columns: reduces them to a few sums for another decoder.
/// A dead reading counts as its column's mean, unless it is part of a field. If most are dead, the
/// other decoder does without the sums that they spoil.
struct ReducedDecoder final : Decoder {
  /// 1 x readings.
  Matrix mean;
  /// sums x readings.
  FloatMatrix reduction;
  /// For a field, the output that each reading is, which takes its value unless it is dead.
  std::vector<Index> read_outputs;
  std::shared_ptr<const Decoder> inner;

  Index n_readings() const override { return reduction.cols(); }
  Index n_outputs() const override { return inner->n_outputs(); }
  bool gives_deviations() const override { return inner->gives_deviations(); }
  Index workspace_size() const override {
    return reduction.rows() + n_outputs() + inner->workspace_size();
  }
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const override;
  void decode_block(const Data& readings, Index begin, Index end, Answers& answers) const override;
  Record write() const override;
  void check_parts() const;
};

void visit_fields(ReducedDecoder& decoder, auto&& visit) {
  visit("mean", decoder.mean);
  visit("reduction", decoder.reduction);
  visit("read_outputs", decoder.read_outputs);
}

/// Reads what a `Plain` decoder wrote, or a `ReducedDecoder` around one.
template <class Plain>
std::shared_ptr<const Decoder> read_sensor_decoder(const Record& record) {
  const bool reduced = record.has("reduction");
  auto plain = std::make_shared<Plain>((reduced ? record.at("inner") : record).as<Plain>());
  plain->check_parts();
  if (!reduced) return plain;
  auto outer = std::make_shared<ReducedDecoder>(record.as<ReducedDecoder>());
  outer->inner = std::move(plain);
  outer->check_parts();
  return outer;
}

}  // namespace fewsense::sensors
