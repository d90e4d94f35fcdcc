#include "counts/topic_refinement.hpp"

#include <algorithm>

namespace fewsense::counts {

TopicRefinement::TopicRefinement(Backend& backend, const Data& rows, Index n_entries,
                                 const Array<float>& loadings, Index n_topics,
                                 std::span<const double> dark, AmountModel model, Stream stream)
    : backend_(backend),
      loadings_(loadings),
      n_topics_(n_topics),
      has_dark_(std::ranges::max(dark) > 0),
      model_(model),
      stream_(stream.at(0)),
      batches_(backend, rows, n_entries, settings.topics.batch_entries, stream.at(1)),
      dark_(backend, positive_dark(dark, padded(std::ssize(dark)))),
      scales_(backend, 1, loadings.cols()),
      response_(backend, loadings.cols(), dark_.cols()),
      response_gradient_(backend, loadings.cols(), dark_.cols()),
      held_out_ratios_(backend, 1, batches_.max_entries()) {
  const Index n = batches_.max_rows();
  const auto by_mask = [&] { return Array<float>(backend, n, dark_.cols()); };
  const auto by_topic = [&] { return Array<float>(backend, n, loadings.cols()); };
  for (int k = 0; k < model.iterations; ++k) {
    updates_.push_back({by_mask(), by_mask(), by_topic(), by_topic()});
  }
  readings_ = by_mask();
  reading_gradient_ = by_mask();
  rate_gradient_ = by_mask();
  ones_ = Array<float>(backend, FloatMatrix(n, dark_.cols(), 1));
  prior_amounts_ = Array<float>(backend, FloatMatrix(n, loadings.cols(), model.shape / model.rate));
  amount_gradient_ = by_topic();
  total_gradient_ = by_topic();
}

void TopicRefinement::decode(Index n) {
  const Index width = response_.cols();
  backend_.run(TopicScales{n_topics_, width, model_.rate, response_.data(), scales_.data()});
  for (std::size_t k = 0; k < updates_.size(); ++k) {
    const auto& [inverse_rates, ratios, pulls, amounts] = updates_[k];
    backend_.multiply(amounts_before(k).top(n), response_.view(), inverse_rates.top(n));
    backend_.run(
        CountRatios{n, width, readings_.data(), dark_.data(), inverse_rates.data(), ratios.data()});
    backend_.multiply(ratios.top(n), transpose(response_.view()), pulls.top(n));
    backend_.run(UpdateAmounts{n, amounts.cols(), model_.shape, scales_.data(),
                               amounts_before(k).data(), pulls.data(), amounts.data()});
  }
}

void TopicRefinement::decode_back(Index n) {
  reading_gradient_.zero();
  response_gradient_.zero();
  total_gradient_.zero();
  for (std::size_t k = updates_.size(); k-- > 0;) {
    const auto& [inverse_rates, ratios, pulls, amounts] = updates_[k];
    backend_.run(UpdateAmountsBack{n, amounts.cols(), scales_.data(), amounts_before(k).data(),
                                   amounts.data(), pulls.data(), amount_gradient_.data(),
                                   total_gradient_.data()});
    const MatrixView<float> pull_gradient = pulls.top(n);
    backend_.multiply(transpose(pull_gradient), ratios.top(n), response_gradient_.view(), 1, 1);
    backend_.multiply(pull_gradient, response_.view(), rate_gradient_.top(n));
    backend_.run(CountRatiosBack{n, ratios.cols(), inverse_rates.data(), ratios.data(),
                                 rate_gradient_.data(), reading_gradient_.data()});
    backend_.multiply(transpose(amounts_before(k).top(n)), rate_gradient_.top(n),
                      response_gradient_.view(), 1, 1);
    backend_.multiply(rate_gradient_.top(n), transpose(response_.view()), amount_gradient_.top(n),
                      1, 1);
  }
  backend_.multiply(transpose(total_gradient_.top(n)), ones_.top(n), response_gradient_.view(), -1,
                    1);
}

void TopicRefinement::find_gradient(const Array<float>& masks, Index step,
                                    const Array<float>& mask_gradient) {
  batches_.advance(settings.topics.thinning);
  const SparsePattern& pattern = batches_.pattern();
  const Index n = pattern.n_samples;
  const Index n_topics = loadings_.cols();
  batches_.measure(masks, readings_);
  if (has_dark_) {
    backend_.run(SamplePoisson{n, masks.cols(), stream_.at(step), nullptr, dark_.data(),
                               readings_.data(), readings_.data()});
  }
  backend_.multiply(transpose(loadings_.view()), masks.view(), response_.view());
  decode(n);

  const float* const amounts = updates_.back().amounts.data();
  backend_.run(HeldOutRatios{pattern.n_entries, n_topics, pattern, -1 / float(n), batches_.counts(),
                             batches_.kept(), amounts, loadings_.data(), held_out_ratios_.data()});
  backend_.run(SparseProduct{n, n_topics, pattern, false, held_out_ratios_.data(), loadings_.data(),
                             amount_gradient_.data()});
  backend_.run(NormaliseBack{n, n_topics, amounts, amount_gradient_.data()});

  decode_back(n);
  batches_.measure_back(reading_gradient_, mask_gradient);
  backend_.multiply(loadings_.view(), response_gradient_.view(), mask_gradient.view(), 1, 1);
}

}  // namespace fewsense::counts
