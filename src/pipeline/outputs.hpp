// The last stage, which turns the models' outputs into calibrated answers.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "learning/network.hpp"
#include "pipeline/completion.hpp"

namespace fewsense {

/// softmax(factor * evidence * scores + log_priors), where the scores are log-likelihoods.
struct Probabilities {
  double factor = 1;
  /// Up to a constant. They are the answer when every reading is dead.
  std::vector<double> log_priors;

  Index n_outputs() const { return std::ssize(log_priors); }
  void check(Index n_scores) const;
  /// In place, for contiguous rows.
  void apply(MatrixView<double> scores, std::span<const double> evidence) const;
  void set_to_priors(std::span<double> probabilities) const;
  /// Draws an unfamiliar sample's probabilities towards equal ones, which keeps their order.
  void hedge(std::span<double> probabilities, double strangeness) const;
};

void visit_fields(Probabilities& stage, auto&& visit) {
  visit("factor", stage.factor);
  visit("log_priors", stage.log_priors);
}

/// Outputs that are themselves read. Each member has a value for each reading, or none.
struct ReadOutputs {
  std::vector<Index> outputs;
  /// A live reading moves its output this share of the way to itself, and gives it this deviation.
  std::vector<double> weights;
  std::vector<double> deviations;
};

void visit_fields(ReadOutputs& read, auto&& visit) {
  visit("outputs", read.outputs);
  visit("weights", read.weights);
  visit("deviations", read.deviations);
}

/// Target values or a field: baseline + components x patterns, with standard deviations.
struct Values {
  /// components x outputs.
  Matrix patterns;
  /// By output, and NaN for one that was never valid.
  std::vector<double> baseline;
  std::vector<double> deviations;
  /// How much unusual readings had widened the held-out errors from which `deviations` come.
  double held_out_widening = 1;
  /// From the models' inputs to the log of a factor on the variance, for each output or one for
  /// all.
  std::optional<Network> noise;
  ReadOutputs read;

  Index n_outputs() const { return patterns.cols(); }
  /// For each sample or completion.
  Index workspace_size() const;
  void check(Index n_readings, Index n_inputs, Index n_components) const;

  void apply(MatrixView<const double> components, MatrixView<double> values) const;
  /// The standard deviations of one sample. Its rows of `inputs` and `components` are one, or its
  /// completions, whose spread then adds to them.
  void set_deviations(MatrixView<const double> inputs, MatrixView<const double> components,
                      Distance distance, std::span<double> out, std::span<double> workspace) const;
  /// `out` may be empty.
  void take_readings(std::span<const double> readings, std::span<double> values,
                     std::span<double> out) const;
};

void visit_fields(Values& stage, auto&& visit) {
  visit("patterns", stage.patterns);
  visit("baseline", stage.baseline);
  visit("deviations", stage.deviations);
  visit("held_out_widening", stage.held_out_widening);
  visit("noise", stage.noise);
  visit("read", stage.read);
}

}  // namespace fewsense
