#include "spectra/posterior.hpp"

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "kernels/special.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense::spectra {

std::vector<double> log_class_shares(const std::vector<int>& labels, Index n_classes) {
  require_between("the number of classes", double(n_classes), 2, 10'000);
  std::vector<double> sizes(n_classes);
  for (const int label : labels) {
    require_between("a reference's class", label, 0, double(n_classes - 1));
    ++sizes[label];
  }
  std::vector<double> shares(labels.size());
  std::ranges::transform(labels, shares.begin(),
                         [&](int label) { return -std::log(sizes[label]); });
  return shares;
}

PosteriorDecoder::PosteriorDecoder(CountModel given, std::vector<int> labels, Index n_classes)
    : CountDecoder(std::move(given)),
      labels_(std::move(labels)),
      n_classes_(n_classes),
      prior_(brightness_prior(model().instrument)),
      log_weights_(log_class_shares(labels_, n_classes)),
      means_(model().counts.transposed()),
      totals_(labels_.size()) {
  require(n_references() == means_.cols(), "the decoder's labels do not match its counts");
  if (prior_.empty()) as_eigen(means_).colwise() += as_vector(model().offsets);
  needs_quadrature_ = !prior_.empty() && std::ranges::max(model().offsets) > 0;
  as_vector(totals_) = as_eigen(means_).colwise().sum();
  log_means_ = means_;
  as_eigen(log_means_).array() += least_count;
  log_in_place(std::span(log_means_.begin(), log_means_.end()));
}

void PosteriorDecoder::score_in_closed_form(std::span<const double> readings,
                                            std::span<double> terms,
                                            std::span<double> workspace) const {
  const Index n = n_references();
  const auto scores = workspace.first(n);
  const auto totals = workspace.subspan(n, n);
  std::ranges::copy(log_weights_, scores.begin());
  std::ranges::copy(totals_, totals.begin());
  double n_photons = 0;
  for (Index i = 0; i < n_readings(); ++i) {
    if (readings[i] == 0) continue;
    if (counts_as_evidence(i, readings[i])) {
      n_photons += readings[i];
      as_vector(scores) += readings[i] * as_vector(log_means_.row(i));
    } else {
      as_vector(totals) = (as_vector(totals) - as_vector(means_.row(i))).cwiseMax(0);
    }
  }
  if (prior_.empty()) {
    as_vector(terms) = as_vector(scores) - as_vector(totals);
    return;
  }
  for (Index p = 0; p < std::ssize(prior_); ++p) {
    as_vector(terms.subspan(p * n, n)) = as_vector(totals).array() + prior_[p].gamma.rate();
  }
  log_in_place(terms);
  for (Index p = 0; p < std::ssize(prior_); ++p) {
    const auto& [log_weight, gamma] = prior_[p];
    const double shape = gamma.shape() + n_photons;
    const double constant = log_weight + gamma.log_normaliser() + log_gamma(shape);
    for (Index k = 0; k < n; ++k)
      terms[p * n + k] = constant + scores[k] - shape * terms[p * n + k];
  }
}

void PosteriorDecoder::score_by_quadrature(std::span<const double> readings,
                                           std::span<double> terms,
                                           std::span<double> workspace) const {
  const auto counts = workspace.first(n_readings());
  const auto light = workspace.subspan(n_readings(), n_readings());
  for (Index k = 0; k < n_references(); ++k) {
    for (Index i = 0; i < n_readings(); ++i) {
      const bool is_evidence = counts_as_evidence(i, readings[i]);
      counts[i] = is_evidence ? readings[i] : 0;
      light[i] = is_evidence ? model().counts(k, i) + least_count : 0;
    }
    for (Index p = 0; p < std::ssize(prior_); ++p) {
      terms[p * n_references() + k] =
          prior_[p].log_weight + log_weights_[k] +
          prior_[p].gamma.posterior(counts, light, model().offsets).log_evidence;
    }
  }
}

bool PosteriorDecoder::decode_one(std::span<const double> readings, std::span<double> values,
                                  std::span<double>, std::span<double> workspace) const {
  const Index n = n_references();
  const auto terms = workspace.first(n_terms());
  if (needs_quadrature_) {
    score_by_quadrature(readings, terms, workspace.subspan(n_terms()));
  } else {
    score_in_closed_form(readings, terms, workspace.subspan(n_terms()));
  }
  if (!fits(readings, argmax(terms) % n)) {
    std::ranges::fill(values, 1 / double(n_classes_));
    return false;
  }
  softmax(terms);
  std::ranges::fill(values, 0);
  for (Index first = 0; first < n_terms(); first += n) {
    for (Index k = 0; k < n; ++k) values[labels_[k]] += terms[first + k];
  }
  return true;
}

// The brightness is free within wide bounds, so that only the ratios are tested.
bool PosteriorDecoder::fits(std::span<const double> readings, Index reference) const {
  constexpr double brightness_range = 100;
  const auto light = model().counts.row(reference);
  const auto& dark = model().offsets;
  double brightness = 1;
  // Least squares weighted by the inverse variances, which without dark counts is the likeliest.
  for (int step = 0; step < (model().instrument.dark > 0 ? 3 : 1); ++step) {
    double seen = 0;
    double expected = least_count;
    for (Index i = 0; i < n_readings(); ++i) {
      if (!counts_as_evidence(i, readings[i])) continue;
      const double weight = dark[i] > 0 ? light[i] / (light[i] + dark[i] / brightness) : 1;
      seen += weight * (readings[i] - dark[i]);
      expected += weight * light[i];
    }
    brightness = std::clamp(seen / expected, 1 / brightness_range, brightness_range);
  }
  Misfit misfit(model().tolerance);
  for (Index i = 0; i < n_readings(); ++i) {
    if (!counts_as_evidence(i, readings[i])) continue;
    misfit.add(readings[i], brightness * light[i] + dark[i] + least_count);
  }
  return misfit.is_chance(1);
}

Record PosteriorDecoder::write() const {
  Record record = Record::of(model());
  record.set("labels", labels_);
  record.set("n_classes", n_classes_);
  return record;
}

std::shared_ptr<const Decoder> PosteriorDecoder::read(const Record& record) {
  return std::make_shared<PosteriorDecoder>(record.as<CountModel>(),
                                            record.get<std::vector<int>>("labels"),
                                            record.get<Index>("n_classes"));
}

}  // namespace fewsense::spectra
