#include "spectra/effects_kernel.hpp"

#include <array>
#include <numbers>

#include "kernels/cpu/simd.hpp"
#include "spectra/misfit.hpp"
#include "spectra/sweep.hpp"

namespace fewsense::spectra {
namespace {

/// One reference in each lane. The means are linear in g and g z, so one step of weighted least
/// squares, from the likeliest g without effects, all but reaches the peak.
class EffectFit {
 public:
  using V = Lanes<double>;

  EffectFit(const EffectTerms& terms, std::span<const double> counts,
            std::span<const double> weights)
      : terms_(terms), counts_(counts), weights_(weights), size_(1 + terms.n_effects) {
    for (std::size_t i = 0; i < counts.size(); ++i) {
      if (weights[i] > 0) signal_ += weights[i] * max(counts[i] - terms.dark[i], 0.1 * counts[i]);
    }
  }

  void score(Index first, const EffectScores& scores) {
    cells_ = &terms_.table(first / references_at_once * std::ssize(counts_) * size_,
                           first % references_at_once);
    V decay(terms_.rate);
    for (Index i = 0; i < std::ssize(counts_); ++i) decay += V(weights_[i]) * cell(i, 0);
    const V start = V(terms_.shape + signal_) / decay;
    fill_normal_equations(start);
    V determinant(1);
    for (Index k = 0; k < size_; ++k) {
      determinant = min(determinant * table_(k, k), V(1e250));
      sweep(table_, k, V(0) < V(1));
    }
    V* const step = &table_(size_, 0);
    step[0] = max(V(1) + step[0], V(0.1));
    V squares(0);
    for (Index k = 1; k < size_; ++k) squares += step[k] * step[k];
    const double variance = terms_.scale * terms_.scale;
    const V misfit = deviance(start, step) + squares / (step[0] * step[0] * V(variance));
    const V brightness = start * step[0];
    const double constant = 2 * std::numbers::pi / std::pow(variance, double(terms_.n_effects));
    store(scores.evidence + first, V(terms_.shape) * log(brightness) - V(terms_.rate) * brightness -
                                       V(0.5) * (misfit + log(determinant / V(constant))));
    store(scores.misfits + first, misfit);
    store(scores.brightness + first, brightness);
  }

 private:
  V cell(Index reading, Index k) const {
    return load<V>(cells_ + (reading * size_ + k) * references_at_once);
  }

  /// The information, and in a further row the slope, in steps relative to that brightness.
  void fill_normal_equations(V brightness) {
    for (Index k = 0; k <= size_; ++k) {
      for (Index l = 0; l <= k; ++l) table_(k, l) = V(0);
      table_(k, k) = V(1 / (terms_.scale * terms_.scale));
    }
    table_(0, 0) = V(terms_.rate) * brightness;
    table_(size_, 0) = V(terms_.shape) - table_(0, 0);
    for (Index i = 0; i < std::ssize(counts_); ++i) {
      if (weights_[i] == 0) continue;
      const V mean = brightness * cell(i, 0) + V(terms_.dark[i]);
      const V weight = V(weights_[i]) * brightness / mean;
      const V residual = V(counts_[i]) - mean;
      for (Index k = 0; k < size_; ++k) {
        const V weighted = weight * cell(i, k);
        table_(size_, k) += weighted * residual;
        const V factor = weighted * brightness;
        for (Index l = 0; l <= k; ++l) table_(k, l) += factor * cell(i, l);
      }
    }
  }

  V deviance(V brightness, const V* step) const {
    V sum(0);
    for (Index i = 0; i < std::ssize(counts_); ++i) {
      if (weights_[i] == 0) continue;
      V light(0);
      for (Index k = 0; k < size_; ++k) light += step[k] * cell(i, k);
      const V mean = brightness * max(light, V(0.02) * cell(i, 0)) + V(terms_.dark[i]);
      V half = mean - V(counts_[i]);
      if (counts_[i] > 0) half += V(counts_[i]) * log(V(counts_[i]) / mean);
      sum += V(2 * weights_[i]) * half;
    }
    return sum;
  }

  static constexpr Index most_rows = max_effects + 2;

  const EffectTerms& terms_;
  std::span<const double> counts_;
  std::span<const double> weights_;
  Index size_;
  double signal_ = 0;
  const double* cells_ = nullptr;
  std::array<V, most_rows * most_rows> storage_;
  MatrixView<V> table_{storage_.data(), size_ + 1, size_ + 1};
};

}  // namespace

template <class Isa>
void score_with_effects(Isa, const EffectTerms& terms, std::span<const double> counts,
                        std::span<const double> weights, const EffectScores& scores) {
  EffectFit fit(terms, counts, weights);
  for (Index first = 0; first < terms.n_references; first += Lanes<double>::size) {
    fit.score(first, scores);
  }
}

template void score_with_effects(ThisIsa, const EffectTerms&, std::span<const double>,
                                 std::span<const double>, const EffectScores&);

}  // namespace fewsense::spectra
