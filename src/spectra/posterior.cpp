#include "spectra/posterior.hpp"

#include <numbers>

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
  if (!prior_.empty()) {
    least_brightness_ = std::min(least_brightness_, std::pow(1e-7, 1 / prior_[0].gamma.shape()));
  }
  if (prior_.empty()) as_eigen(means_).colwise() += as_vector(model().offsets);
  needs_quadrature_ = !prior_.empty() && std::ranges::min(model().offsets) > 0;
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

// Laplace's method in the logarithm of the brightness g, for all terms at once. It is within a few
// per cent, which is enough for terms that are far behind.
void PosteriorDecoder::score_roughly(std::span<const double> counts, std::span<double> terms,
                                     std::span<double> workspace) const {
  const Index n = n_references();
  const auto values = [&](Index index) {
    return Eigen::Map<Eigen::ArrayXd>(&workspace[index * n_terms()], n_terms());
  };
  auto shapes = values(0);
  auto decays = values(1);
  auto peaks = values(2);
  auto pulls = values(3);
  auto curvatures = values(4);
  auto scratch = values(5);
  const auto fill_light = [&](Index reading) {
    for (Index first = 0; first < n_terms(); first += n) {
      scratch.segment(first, n) = peaks.segment(first, n) * as_vector(means_.row(reading)).array();
    }
  };
  for (Index p = 0; p < std::ssize(prior_); ++p) {
    const auto& [log_weight, gamma] = prior_[p];
    shapes.segment(p * n, n) = gamma.shape();
    decays.segment(p * n, n) = gamma.rate() + as_vector(totals_).array();
    as_vector(terms).segment(p * n, n) =
        as_vector(log_weights_).array() + log_weight + gamma.log_normaliser();
  }
  // At the peak, decay · g = shape + the counts due to light. Newton's method on the reciprocals.
  peaks = (shapes + as_vector(counts).sum()) / decays;
  for (int step = 0; step < 20; ++step) {
    curvatures = pulls = shapes;
    for (Index i = 0; i < n_readings(); ++i) {
      if (counts[i] == 0) continue;
      fill_light(i);
      scratch /= scratch + model().offsets[i];
      pulls += counts[i] * scratch;
      curvatures += counts[i] * scratch.square();
    }
    scratch = pulls / curvatures * (1 - pulls / (peaks * decays));
    peaks = (peaks * (1 - scratch)).max(shapes / decays);
    if ((scratch.square() * curvatures).maxCoeff() < 0.1) break;
  }
  Eigen::Map<Eigen::ArrayXd> scores(terms.data(), n_terms());
  const auto add_logs = [&](const auto& factor) {
    log_in_place(std::span(scratch.data(), n_terms()));
    scores += factor * scratch;
  };
  for (Index i = 0; i < n_readings(); ++i) {
    if (counts[i] == 0) continue;
    fill_light(i);
    scratch += model().offsets[i];
    add_logs(counts[i]);
  }
  scratch = peaks;
  add_logs(shapes);
  scratch = curvatures / (2 * std::numbers::pi);
  add_logs(-0.5);
  scores += 1 / (12 * curvatures) - decays * peaks - as_vector(model().offsets).sum();
}

void PosteriorDecoder::score_by_quadrature(std::span<const double> readings,
                                           std::span<double> terms,
                                           std::span<double> workspace) const {
  const Index n = n_references();
  const auto counts = workspace.first(n_readings());
  const auto light = workspace.subspan(n_readings(), n_readings());
  for (Index i = 0; i < n_readings(); ++i) {
    counts[i] = counts_as_evidence(i, readings[i]) ? readings[i] : 0;
  }
  double cutoff = -std::numeric_limits<double>::infinity();
  if (as_vector(readings).hasNaN()) {
    std::ranges::fill(terms, 0);
  } else {
    score_roughly(counts, terms, workspace.subspan(2 * n_readings()));
    const Index best = argmax(terms);
    cutoff = terms[best] - 8;
    bool contested = false;
    for (Index term = 0; term < n_terms(); ++term) {
      contested |= terms[term] > cutoff && labels_[term % n] != labels_[best % n];
    }
    if (!contested) return;
  }
  for (Index term = 0; term < n_terms(); ++term) {
    if (terms[term] <= cutoff) continue;
    for (Index i = 0; i < n_readings(); ++i) {
      light[i] = std::isnan(readings[i]) ? 0 : model().counts(term % n, i) + least_count;
    }
    const auto& [log_weight, gamma] = prior_[term / n];
    terms[term] = log_weight + log_weights_[term % n] +
                  gamma.posterior(counts, light, model().offsets).log_evidence;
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
  constexpr double most_brightness = 100;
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
    brightness = std::clamp(seen / expected, least_brightness_, most_brightness);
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
