#pragma once

#include <memory>

#include "sensors/decoders.hpp"

namespace fewsense::sensors {

/// For a design that reads very many columns: reduces them to a few sums for another decoder.
/// Dead readings are drawn given the live ones, by probabilistic principal components.
struct ReducedDecoder final : Decoder {
  /// For each reading. Its cell is (reading - mean) * scale.
  std::vector<double> mean;
  std::vector<double> scale;
  /// cells x sums. The first sums are along orthonormal modes.
  FloatMatrix reduction;
  /// The variance along each mode, and what the modes leave of each cell's.
  std::vector<double> mode_variances;
  std::vector<double> residual_variances;
  /// For a field, the output that each reading is, which takes its value unless it is dead.
  std::vector<Index> read_outputs;
  std::shared_ptr<const InputDecoder> inner;

  Index n_readings() const override { return reduction.rows(); }
  Index n_outputs() const override { return inner->n_outputs(); }
  bool gives_deviations() const override { return inner->gives_deviations(); }
  Index workspace_size() const override;
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const override;
  void decode_block(const Data& readings, Index begin, Index end, Answers& answers) const override;
  Record write() const override;
  void check_parts() const;
};

void visit_fields(ReducedDecoder& decoder, auto&& visit) {
  visit("mean", decoder.mean);
  visit("scale", decoder.scale);
  visit("reduction", decoder.reduction);
  visit("mode_variances", decoder.mode_variances);
  visit("residual_variances", decoder.residual_variances);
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
