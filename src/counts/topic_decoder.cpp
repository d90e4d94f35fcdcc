#include "counts/topic_decoder.hpp"

#include <algorithm>
#include <numeric>

#include "core/require.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "kernels/cpu/sparse_pull.hpp"

namespace fewsense::counts {

void visit_fields(TopicChannel& channel, auto&& visit) {
  visit("response", channel.response);
  visit("dark", channel.dark);
  visit("amounts", channel.amounts);
}

TopicDecoder::TopicDecoder(TopicChannel channel)
    : channel_(std::move(channel)),
      by_reading_(widened(channel_.response.transposed(), padded(n_outputs()))),
      scales_(padded(n_outputs())),
      dark_(n_readings(), float(channel_.dark) + least_float_rate) {
  if (!skips_zeros()) packed_ = PackedResponse(channel_.response, n_outputs(), n_readings());
  for (Index t = 0; t < n_outputs(); ++t) {
    const auto row = channel_.response.row(t);
    scales_[t] = float(1 / std::reduce(row.begin(), row.end(), double(channel_.amounts.rate)));
  }
}

std::shared_ptr<const Decoder> TopicDecoder::read(const Record& record) {
  auto channel = record.as<TopicChannel>();
  require(!channel.response.empty(), "the topics' response is empty");
  for (const float rate : channel.response) require_between("a topic's response", rate, 0, 2);
  require_between("dark", channel.dark, 0, 1e9);
  require_between("the amounts' shape", channel.amounts.shape, 1e-4, 1e9);
  require_between("the amounts' rate", channel.amounts.rate, 1e-30, 1e30);
  require_between("iterations", channel.amounts.iterations, 1, 10'000);
  return std::make_shared<TopicDecoder>(std::move(channel));
}

Record TopicDecoder::write() const { return Record::of(channel_); }

void TopicDecoder::check(const Design& design) const {
  Decoder::check(design);
  const Matrix& components = design.summary.topics.components;
  require(components.rows() == n_outputs() && components.cols() == design.measurements.n_columns,
          "the topics do not match the decoder");
}

Matrix TopicDecoder::measure(const Design& design, const Data& rows, const Context& context) const {
  Matrix readings = Decoder::measure(design, rows, context);
  for (double& reading : readings) reading += channel_.dark;
  return readings;
}

bool TopicDecoder::decode_one(std::span<const double> readings, std::span<double> values,
                              std::span<double>, std::span<double> workspace) const {
  const AmountModel& model = channel_.amounts;
  const Index n_topics = n_outputs();
  const auto decays = workspace.first(n_topics);
  const auto pull = workspace.subspan(n_topics, n_topics);
  std::ranges::fill(decays, model.rate);
  // A dead mask simply leaves the model.
  for (Index i = 0; i < n_readings(); ++i) {
    for (Index t = 0; t < n_topics && !std::isnan(readings[i]); ++t) decays[t] += by_reading_(i, t);
  }
  std::ranges::fill(values, model.shape / model.rate);
  for (int left = model.iterations; left > 0; --left) {
    std::ranges::fill(pull, 0.0);
    for (Index i = 0; i < n_readings(); ++i) {
      if (!(readings[i] > 0)) continue;
      const float* const response = by_reading_.row(i).data();
      const double ratio = readings[i] / std::transform_reduce(values.begin(), values.end(),
                                                               response, double(dark_[i]));
      for (Index t = 0; t < n_topics; ++t) pull[t] += ratio * response[t];
    }
    for (Index t = 0; t < n_topics; ++t) {
      values[t] =
          next_weight(values[t], pull[t], 1 / decays[t], model.shape, model.geometric && left > 1);
    }
  }
  return true;
}

FloatMatrix TopicDecoder::decode_dense(const Data& readings, Index begin, Index end) const {
  const AmountModel& model = channel_.amounts;
  FloatMatrix counts(end - begin, n_readings());
  FloatMatrix amounts(end - begin, n_outputs());
  readings.read_block(begin, 0, counts.view());
  const TopicPosterior problem{n_readings(),     n_outputs(),     counts,      channel_.response,
                               dark_.data(),     scales_.data(),  model.shape, model.rate,
                               model.iterations, model.geometric, amounts};
  dispatch([&](auto isa) { topic_posterior_kernel(isa, problem, packed_, 0, end - begin); });
  return amounts;
}

FloatMatrix TopicDecoder::decode_sparse(const Data& readings, Index begin, Index end) const {
  const AmountModel& model = channel_.amounts;
  const Index width = by_reading_.cols();
  FloatMatrix amounts(end - begin, width, model.shape / model.rate);
  std::vector<float> pull(width);
  Nonzeros cells;
  for (Index row = begin; row < end; ++row) {
    readings.read_nonzeros(row, cells);
    const std::vector<float> counts(cells.values.begin(), cells.values.end());
    std::vector<float> rates(counts.size());
    float* const weights = amounts.row(row - begin).data();
    dispatch([&](auto isa) {
      for (int left = model.iterations; left > 0; --left) {
        sparse_pull_kernel(isa, cells.columns, counts.data(), by_reading_, weights, pull.data(),
                           rates.data());
        next_weights_kernel(isa, width, pull.data(), scales_.data(), model.shape,
                            model.geometric && left > 1, weights);
      }
    });
  }
  return amounts;
}

void TopicDecoder::decode_block(const Data& readings, Index begin, Index end,
                                Answers& answers) const {
  const FloatMatrix amounts =
      skips_zeros() ? decode_sparse(readings, begin, end) : decode_dense(readings, begin, end);
  for (Index row = begin; row < end; ++row) {
    const auto found = amounts.row(row - begin).first(n_outputs());
    // A dead reading has spread to every amount.
    if (std::isnan(found[0])) {
      Decoder::decode_block(readings, row, row + 1, answers);
    } else {
      std::ranges::copy(found, answers.values.row(row).begin());
    }
  }
}

}  // namespace fewsense::counts
