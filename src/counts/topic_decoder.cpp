#include "counts/topic_decoder.hpp"

#include <algorithm>
#include <numeric>

#include "core/eigen.hpp"
#include "core/require.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "kernels/cpu/sparse_pull.hpp"

namespace fewsense::counts {

void visit_fields(TopicChannel& channel, auto&& visit) {
  visit("response", channel.response);
  visit("dark", channel.dark);
  visit("amounts", channel.amounts);
  visit("limits", channel.limits);
  visit("weights", channel.weights);
}

TopicDecoder::TopicDecoder(TopicChannel channel)
    : channel_(std::move(channel)),
      weights_(channel_.weights.begin(), channel_.weights.end()),
      response_(channel_.response),
      scales_(padded(n_outputs())),
      dark_(n_readings()) {
  weights_.resize(n_readings(), 1);
  as_eigen(response_).array().rowwise() *= as_vector(weights_).array().transpose();
  as_vector(dark_) = float(channel_.dark) * as_vector(weights_).array() + least_float_rate;
  by_reading_ = widened(response_.transposed(), padded(n_outputs()));
  if (!skips_zeros()) packed_ = PackedResponse(response_, n_outputs(), n_readings());
  for (Index t = 0; t < n_outputs(); ++t) {
    const auto row = response_.row(t);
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
  channel.limits.check(channel.response.cols());
  require(channel.weights.empty() || std::ssize(channel.weights) == channel.response.cols(),
          "the weights do not match the readings");
  for (const double weight : channel.weights) require_between("a reading's weight", weight, 0, 1);
  return std::make_shared<TopicDecoder>(std::move(channel));
}

Record TopicDecoder::migrated(const Record& old) {
  return Record::of(TopicChannel{old.get<FloatMatrix>("response"), old.get<double>("dark"),
                                 old.get<AmountModel>("amounts")});
}

Record TopicDecoder::write() const { return Record::of(channel_); }

void TopicDecoder::check(const Design& design) const {
  Decoder::check(design);
  const Matrix& components = design.summary.topics.components;
  require(components.rows() == n_outputs() && components.cols() == design.measurements.n_columns,
          "the topics do not match the decoder");
}

Matrix TopicDecoder::measure(const Design& design, const Data& rows, const Context& context) const {
  if (channel_.dark > 0) {
    check_values(rows, {.non_negative = true}, "the data", context, design.column_names);
  }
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
      const double ratio =
          weights_[i] * readings[i] /
          std::transform_reduce(values.begin(), values.end(), response, double(dark_[i]));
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
  as_eigen(counts).array().rowwise() *= as_vector(weights_).array().transpose();
  const TopicPosterior problem{n_readings(),     n_outputs(),     counts,      response_,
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
    std::vector<float> counts(cells.values.begin(), cells.values.end());
    for (std::size_t k = 0; k < counts.size(); ++k) counts[k] *= weights_[cells.columns[k]];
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
    std::ranges::copy(amounts.row(row - begin).first(n_outputs()), answers.values.row(row).begin());
  }
  decode_rows(readings, channel_.limits.doubtful_rows(readings, begin, end), answers);
}

}  // namespace fewsense::counts
