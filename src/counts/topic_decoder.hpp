#pragma once

#include "design/decoder.hpp"
#include "information/device_gradient.hpp"
#include "kernels/cpu/topic_posterior.hpp"

namespace fewsense::counts {

struct TopicChannel {
  /// topics x readings: the mean reading for a unit amount.
  FloatMatrix response;
  double dark = 0;
  AmountModel amounts;
};

/// The posterior mean of the topics' amounts.
class TopicDecoder : public Decoder {
 public:
  explicit TopicDecoder(TopicChannel channel);
  static std::shared_ptr<const Decoder> read(const Record& record);

  Index n_readings() const override { return channel_.response.cols(); }
  Index n_outputs() const override { return channel_.response.rows(); }
  /// `measure` adds the mean dark count, which need not be whole.
  ValueRule reading_rule() const override { return {true, true, channel_.dark == 0}; }
  Index workspace_size() const override { return 2 * n_outputs(); }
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
  /// readings x padded topics.
  FloatMatrix by_reading_;
  PackedResponse packed_;
  std::vector<float> scales_;
  std::vector<float> dark_;
};

}  // namespace fewsense::counts
