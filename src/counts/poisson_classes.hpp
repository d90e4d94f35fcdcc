#pragma once

#include <memory>

#include "design/decoder.hpp"
#include "pipeline/count_limits.hpp"
#include "pipeline/outputs.hpp"

namespace fewsense::counts {

/// The paper's model: a class's signature times a gamma amount, read through independent masks.
struct PoissonClasses {
  /// readings x classes: the mean reading for a unit amount.
  FloatMatrix response;
  double shape = 1;
  double rate = 1;
  /// As in `CountShares`, the scores are divided by (1 + total reading) to this power. A total
  /// counts as at least `least_total`.
  double exponent = 0;
  double least_total = 0;
  Probabilities probabilities;
  CountLimits limits;
};

/// The exact posterior of that model, from which a dead reading simply drops out.
class PoissonClassDecoder final : public Decoder {
 public:
  explicit PoissonClassDecoder(PoissonClasses model);

  Index n_readings() const override { return log_response_.rows(); }
  Index n_outputs() const override { return log_response_.cols(); }
  ValueRule reading_rule() const override { return {.may_be_missing = true, .whole = true}; }
  Index workspace_size() const override { return n_outputs(); }
  bool screen(std::span<double> readings, std::span<double>) const override {
    return model_.limits.screen(readings);
  }
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const override;
  void decode_block(const Data& readings, Index begin, Index end, Answers& answers) const override;
  TableBytes table_bytes() const override;
  Record write() const override;

  /// samples x classes: log-likelihoods. Also gives each sample's total. No reading may be dead.
  Matrix scores(const Data& readings, Index begin, Index end, std::vector<double>& totals) const;

 private:
  void add_total(double total, std::span<const double> log_decays, std::span<double> scores) const;
  double evidence(double total) const;

  PoissonClasses model_;
  Matrix log_response_;
  std::vector<double> log_decays_;
};

/// Reads that, or a `Pipeline`.
std::shared_ptr<const Decoder> read_class_decoder(const Record& record);
/// From format 1, which had both in one.
Record migrated_class_decoder(const Record& old);

}  // namespace fewsense::counts
