#pragma once

#include "design/decoder.hpp"
#include "information/device_gradient.hpp"
#include "kernels/cpu/topic_posterior.hpp"
#include "pipeline/count_limits.hpp"

namespace fewsense::counts {

struct TopicChannel {
  /// topics x readings: the mean reading for a unit amount.
  FloatMatrix response;
  double dark = 0;
  AmountModel amounts;
  CountLimits limits;
  /// If there are any, each reading counts as this many times itself, and so do its response and
  /// its dark counts. A bright reading whose efficiency is in doubt tells less than Poisson's law
  /// says.
  std::vector<double> weights;
};

/// The posterior mean of the topics' amounts.
class TopicDecoder : public Decoder {
 public:
  explicit TopicDecoder(TopicChannel channel);
  static std::shared_ptr<const Decoder> read(const Record& record);
  /// From format 1.
  static Record migrated(const Record& old);

  Index n_readings() const override { return channel_.response.cols(); }
  Index n_outputs() const override { return channel_.response.rows(); }
  /// `measure` adds the mean dark count, which need not be whole.
  ValueRule reading_rule() const override {
    return {.may_be_missing = true, .whole = channel_.dark == 0};
  }
  Index workspace_size() const override { return 2 * n_outputs(); }
  bool screen(std::span<double> readings, std::span<double>) const override {
    return channel_.limits.screen(readings);
  }
  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const override;
  void decode_block(const Data& readings, Index begin, Index end, Answers& answers) const override;
  Matrix measure(const Design& design, const Data& rows, const Context& context) const override;
  void check(const Design& design) const override;
  Record write() const override;

 private:
  FloatMatrix decode_dense(const Data& readings, Index begin, Index end) const;
  FloatMatrix decode_sparse(const Data& readings, Index begin, Index end) const;
  /// Whether the readings are so many that most will be zero.
  bool skips_zeros() const { return n_readings() > 1024 && channel_.dark == 0; }

  TopicChannel channel_;
  std::vector<float> weights_;
  /// Weighted: topics x readings, and readings x padded topics.
  FloatMatrix response_;
  FloatMatrix by_reading_;
  PackedResponse packed_;
  std::vector<float> scales_;
  std::vector<float> dark_;
};

}  // namespace fewsense::counts
