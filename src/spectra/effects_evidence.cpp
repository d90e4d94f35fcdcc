#include "spectra/effects_evidence.hpp"

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/workspace.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "kernels/vector_math.hpp"
#include "spectra/effects_kernel.hpp"

namespace fewsense::spectra {
namespace {

/// What keeps a weighted likelihood a density: a count of weight w is 1 / √w times as wide.
double log_width_penalty(std::span<const double> weights) {
  double sum = 0;
  double product = 1;
  for (const double weight : weights) {
    if (weight > 0) product *= weight;
    if (product < 1e-200) sum += std::log(std::exchange(product, 1));
  }
  return (sum + std::log(product)) / 2;
}

ClosedEvidence evidence_of_strangers(const CountModel& model, Matrix counts) {
  const Index n = counts.rows();
  as_eigen(counts).rowwise() += as_vector(model.offsets).transpose();
  const std::vector<double> none(counts.cols());
  const std::vector<double> every(counts.cols(), 1);
  return {CountModel{.instrument = model.instrument, .counts = std::move(counts), .offsets = none},
          every, std::vector<double>(n, -std::log(double(n)))};
}

}  // namespace

EffectsEvidence::EffectsEvidence(const CountModel& model, const std::vector<int>& labels,
                                 std::vector<double> log_shares)
    : log_shares_(std::move(log_shares)),
      n_readings_(model.counts.cols()),
      table_(in_whole_vectors(n_references()) / references_at_once * n_readings_ *
                 (1 + model.n_effects),
             references_at_once, 1),
      brightness_(brightness_range(model.instrument)) {
  const auto& samples = settings.samples;
  for (GammaPrior part : gamma_brightness_prior(model.instrument)) {
    part.log_weight += std::log(1 - samples.unusual_share);
    kinds_.push_back({part, 1, 0});
  }
  kinds_.push_back({{std::log(samples.unusual_share), kinds_.back().brightness.gamma},
                    samples.unusual_factor,
                    model.tolerance});
  for (Index k = 0; k < n_references(); ++k) {
    // No mask of a real instrument is quite dark.
    const double least = 1e-4 * as_vector(model.counts.row(k)).mean() + least_count;
    Index row = k / references_at_once * n_readings_ * (1 + model.n_effects);
    for (Index i = 0; i < n_readings_; ++i) {
      table_(row++, k % references_at_once) = std::max(model.counts(k, i), least);
      for (Index effect = 0; effect < model.n_effects; ++effect) {
        table_(row++, k % references_at_once) = model.effects_of(labels[k])(effect, i);
      }
    }
  }
}

bool EffectsEvidence::score(const CountDecoder& decoder, std::span<const double> counts,
                            std::span<double> terms, std::span<double> workspace) const {
  const Index n = n_references();
  const auto weights = take(workspace, n_readings_);
  const auto found = take(workspace, 3, in_whole_vectors(n));
  double best = -HUGE_VAL;
  double misfit = HUGE_VAL;
  double brightness = 0;
  for (const auto& [prior, scale, spread] : kinds_) {
    decoder.weigh(counts, weights, scale, spread);
    const EffectTerms tables{.table = table_,
                             .n_references = n,
                             .n_effects = decoder.model().n_effects,
                             .dark = decoder.model().offsets,
                             .shape = prior.gamma.shape(),
                             .rate = prior.gamma.rate(),
                             .scale = scale};
    dispatch([&](auto isa) {
      score_with_effects(isa, tables, counts, weights, {&found(0, 0), &found(1, 0), &found(2, 0)});
    });
    const auto own = take(terms, n);
    const double constant =
        prior.log_weight + prior.gamma.log_normaliser() + log_width_penalty(weights);
    for (Index k = 0; k < n; ++k) own[k] = constant + log_shares_[k] + found(0, k);
    if (const Index k = argmax(own); own[k] > best) {
      std::tie(best, misfit, brightness) = std::tuple(own[k], found(1, k), found(2, k));
    }
  }
  const auto n_used = double(std::ranges::count_if(weights, [](double w) { return w > 0; }));
  return is_chance(misfit, n_used - 1) && brightness >= brightness_.least &&
         brightness <= brightness_.most;
}

StrangerEvidence::StrangerEvidence(const CountModel& model, const Matrix& counts)
    : n_readings_(counts.cols()), evidence_(evidence_of_strangers(model, counts)) {}

double StrangerEvidence::score(const CountDecoder& decoder, std::span<const double> counts,
                               std::span<double> workspace) const {
  const auto weights = take(workspace, n_readings_);
  const auto terms = take(workspace, evidence_.n_terms());
  decoder.weigh(counts, weights, 1, settings.strangers.spread);
  evidence_.score(counts, weights, terms, workspace);
  double saturated = 0;
  for (Index i = 0; i < n_readings_; ++i) {
    if (counts[i] > 0) saturated += weights[i] * counts[i] * (std::log(counts[i]) - 1);
  }
  return softmax(terms) - saturated + log_width_penalty(weights);
}

}  // namespace fewsense::spectra
