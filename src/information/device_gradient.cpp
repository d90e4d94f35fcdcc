#include "information/device_gradient.hpp"

#include <numeric>

namespace fewsense {

std::vector<float> positive_dark(std::span<const double> dark, Index width) {
  std::vector<float> rates(width, least_float_rate);
  for (std::size_t i = 0; i < dark.size(); ++i) rates[i] += float(dark[i]);
  return rates;
}

FactorGradient::FactorGradient(Backend& backend, Index n_factors, std::span<const double> dark,
                               AmountModel model, Index n_draws)
    : backend_(backend),
      n_factors_(n_factors),
      n_masks_(std::ssize(dark)),
      model_(model),
      dark_(backend, positive_dark(dark, padded(n_masks_))),
      scales_(backend, 1, n_factors),
      amounts_(backend, n_draws, padded(n_factors)),
      estimates_(backend, n_draws, padded(n_factors)),
      rates_(backend, n_draws, padded(n_masks_)),
      counts_(backend, n_draws, padded(n_masks_)),
      log_ratios_(counts_) {}

void FactorGradient::estimate(const Array<float>& response, Stream stream,
                              const Array<float>& gradient) {
  const Index n = amounts_.rows();
  const Index width = rates_.cols();
  backend_.run(
      SampleGamma{n, amounts_.cols(), stream.at(0), model_.shape, model_.rate, amounts_.data()});
  backend_.multiply(amounts_.view(), response.view(), rates_.view());
  backend_.run(
      SamplePoisson{n, width, stream.at(1), rates_.data(), dark_.data(), nullptr, counts_.data()});
  backend_.run(TopicScales{n_factors_, width, model_.rate, response.data(), scales_.data()});
  backend_.solve({n_masks_, n_factors_, counts_.view(), response.view(), dark_.data(),
                  scales_.data(), model_.shape, model_.rate, model_.iterations, model_.geometric,
                  estimates_.view()});
  backend_.multiply(estimates_.view(), response.view(), log_ratios_.view());
  backend_.run(CompareRates{n, width, dark_.data(), rates_.data(), log_ratios_.data()});
  backend_.multiply(transpose(amounts_.view()), log_ratios_.view(), gradient.view(), 1 / float(n));
  backend_.multiply(transpose(estimates_.view()), rates_.view(), gradient.view(), -1 / float(n), 1);
}

FloatMatrix FactorGradient::dark_gradient() {
  const Index n = log_ratios_.rows();
  const Array<float> averaging(backend_, FloatMatrix(1, n, 1 / float(n)));
  const Array<float> means(backend_, 1, log_ratios_.cols());
  backend_.multiply(averaging.view(), log_ratios_.view(), means.view());
  backend_.multiply(averaging.view(), rates_.view(), means.view(), -1, 1);
  return means.download();
}

ClassGradient::ClassGradient(Backend& backend, std::span<const double> weights, Index width,
                             float shape, float rate, Index n_draws)
    : backend_(backend),
      shape_(shape),
      rate_(rate),
      weights_(backend, std::vector<float>(weights.begin(), weights.end())),
      decays_(backend, 1, weights_.cols()),
      offsets_(backend, 1, weights_.cols()),
      mean_shapes_(backend, weights_.cols(), 1),
      shares_(backend, weights_.cols(), width),
      log_shares_(backend, weights_.cols(), width),
      counts_(backend, n_draws, width),
      posterior_(backend, n_draws, weights_.cols()),
      shapes_(backend, n_draws, 1) {
  std::vector<float> cumulative(weights.size());
  std::partial_sum(weights.begin(), weights.end(), cumulative.begin());
  cumulative_ = Array<float>(backend, cumulative);
}

void ClassGradient::estimate(const Array<float>& response, Stream stream,
                             const Array<float>& gradient) {
  const Index n = counts_.rows();
  const Index width = counts_.cols();
  const Index n_classes = weights_.cols();
  backend_.run(PrepareClasses{n_classes, width, shape_, rate_, response.data(), weights_.data(),
                              decays_.data(), offsets_.data(), shares_.data(), log_shares_.data()});
  backend_.run(SampleClassRates{n, width, n_classes, stream.at(0), shape_, rate_,
                                cumulative_.data(), response.data(), counts_.data()});
  backend_.run(
      SamplePoisson{n, width, stream.at(1), counts_.data(), nullptr, nullptr, counts_.data()});
  backend_.multiply(counts_.view(), transpose(log_shares_.view()), posterior_.view());
  backend_.run(ClassPosterior{n, width, n_classes, shape_, counts_.data(), offsets_.data(),
                              posterior_.data(), shapes_.data()});

  const Array<float>& mixed = counts_;
  backend_.multiply(posterior_.view(), shares_.view(), mixed.view());
  backend_.run(ScaleLogs{n, width, shapes_.data(), mixed.data()});
  backend_.multiply(transpose(posterior_.view()), mixed.view(), gradient.view(), 1 / float(n));
  backend_.multiply(transpose(posterior_.view()), shapes_.view(), mean_shapes_.view(),
                    1 / float(n));
  backend_.run(FinishClassGradient{n_classes, width, decays_.data(), mean_shapes_.data(),
                                   log_shares_.data(), gradient.data()});
}

}  // namespace fewsense
