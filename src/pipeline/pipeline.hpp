#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "design/decoder.hpp"
#include "pipeline/completion.hpp"
#include "pipeline/limits.hpp"
#include "pipeline/maps.hpp"
#include "pipeline/outputs.hpp"

namespace fewsense {

/// Every learned decoder: these stages, in this order.
struct Stages {
  std::optional<Limits> limits;
  /// At least one. Each changes every reading by itself, so that a dead one stays dead.
  std::vector<Map> transforms;
  /// One or both. The first of them that there is completes dead readings.
  std::optional<Reduction> reduction;
  std::optional<Imputer> imputer;
  /// One after another.
  std::vector<Map> features;
  /// Side by side: their outputs are added.
  std::vector<Map> models;
  /// One of the two.
  std::optional<Probabilities> probabilities;
  std::optional<Values> values;
};

void visit_fields(Stages& stages, auto&& visit) {
  visit("limits", stages.limits);
  visit("transforms", stages.transforms);
  visit("reduction", stages.reduction);
  visit("imputer", stages.imputer);
  visit("features", stages.features);
  visit("models", stages.models);
  visit("probabilities", stages.probabilities);
  visit("values", stages.values);
}

/// What the models make of readings with none dead, before calibration, on this thread. The stages
/// need no others, and must have no reduction.
Matrix model_outputs(const Stages& stages, MatrixView<const double> readings);

class Pipeline : public Decoder {
 public:
  /// Refuses stages that do not fit together.
  explicit Pipeline(Stages stages);
  static std::shared_ptr<const Decoder> read(const Record& record);

  const Stages& stages() const { return stages_; }

  Index n_readings() const override { return stages_.transforms.front().n_inputs(); }
  Index n_outputs() const override;
  ValueRule reading_rule() const override;
  bool gives_deviations() const override { return stages_.values.has_value(); }
  Index workspace_size() const override { return workspace_size_; }
  std::span<const Index> longest_runs() const override;
  bool screen(std::span<double> readings, std::span<double> workspace) const override;
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const override;
  void decode_block(const Data& readings, Index begin, Index end, Answers& answers) const override;
  void check(const Design& design) const override;
  TableBytes table_bytes() const override;
  Record write() const override;

  /// For each set of readings, how far the answers to some samples move when just those are dead:
  /// the mean divergence of the probabilities in nats, or the mean squared change of the
  /// components. The samples are given as the models' inputs. There must be no reduction.
  std::vector<double> losses_without(std::span<const std::vector<Index>> sets, const Matrix& inputs,
                                     const Context& context) const;

 private:
  /// One sample's inputs, or their completions if a reading is dead. They lie in the workspace.
  struct Completed {
    MatrixView<const double> inputs;
    Distance distance;
    std::span<const double> pulls;
  };

  Completed complete(std::span<const double> readings, std::span<double>& workspace) const;
  /// The inputs of rows with no dead reading.
  MatrixView<const double> inputs_of(MatrixView<const double> readings,
                                     std::span<double>& workspace) const;
  /// Probabilities, or the components of values.
  MatrixView<double> run_models(MatrixView<const double> inputs,
                                std::span<double>& workspace) const;
  double strangeness(Distance distance) const;

  Stages stages_;
  Index n_inputs_ = 0;
  /// What each row needs up to its inputs, and from there on.
  Index reading_room_ = 0;
  Index input_room_ = 0;
  Index workspace_size_ = 0;
};

}  // namespace fewsense
