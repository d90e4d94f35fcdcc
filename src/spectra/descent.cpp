#include "spectra/descent.hpp"

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "spectra/instrument.hpp"

namespace fewsense::spectra {

Descent::Descent(const MaskProblem& problem, const Instrument& instrument, const Bands& bands,
                 Index n_masks)
    : instrument_(instrument),
      light_(bands.light),
      dark_(problem.dark),
      loss_(problem.loss),
      n_masks_(n_masks),
      least_share_(instrument.min_exposure / total_of(instrument)),
      spare_share_(std::max(0.0, 1 - least_share_ * double(n_masks))),
      totals_(light_.cols()),
      make_up_(light_.cols(), light_.rows()),
      counts_(n_masks * n_detectors(instrument), light_.cols()),
      gradient_(counts_),
      passed_gradient_(n_masks, light_.cols()),
      slopes_(n_masks, light_.rows()),
      trial_weights_(n_masks),
      worth_(n_masks) {
  as_vector(totals_) = as_eigen(problem.light).rowwise().sum();
  for (Index band = 0; band < light_.rows(); ++band) {
    const auto light = as_vector(light_.row(band));
    as_eigen(make_up_).col(band) = (light / light.sum()).cast<float>();
  }
}

void Descent::find_passed(MaskSet& masks, Index mask) const {
  auto passed = as_vector(masks.passed.row(mask));
  passed.setZero();
  for (Index band = 0; band < light_.rows(); ++band) {
    if (masks.open(mask, band) == 1) passed += as_vector(light_.row(band));
  }
}

MaskSet Descent::from_masks(ByteMatrix open, std::vector<double> weights) const {
  MaskSet masks{std::move(open), Matrix(n_masks_, light_.cols()), std::move(weights)};
  for (Index mask = 0; mask < n_masks_; ++mask) find_passed(masks, mask);
  return masks;
}

void Descent::redraw(MaskSet& masks, Index mask, Random& random) const {
  const Index n = light_.cols();
  const Index n_chosen = 1 + random.below(std::max<Index>(1, n / 2));
  const double most_factor = std::min(2.0, double(n) / double(n_chosen));
  const double factor = 1 + random.uniform() * (most_factor - 1);
  Eigen::VectorXd contrast = Eigen::VectorXd::Constant(n, -factor / double(n));
  for (Index draw = 0; draw < n_chosen; ++draw) contrast[random.below(n)] += 1 / double(n_chosen);
  contrast.array() /= as_vector(totals_).array().max(1e-100);
  for (Index band = 0; band < light_.rows(); ++band) {
    masks.open(mask, band) = std::uint8_t(as_vector(light_.row(band)).dot(contrast) > 0);
  }
  // Descent cannot leave an empty mask, and among a few bands it cannot reach every good one.
  masks.open(mask, random.below(light_.rows())) = 1;
  find_passed(masks, mask);
  masks.weights[mask] = 1 / double(n_masks_);
  as_vector(masks.weights) /= as_vector(masks.weights).sum();
}

double Descent::evaluate(const Matrix& passed, std::span<const double> weights,
                         bool with_gradient) {
  const double leakage = instrument_.leakage;
  for (Index mask = 0; mask < n_masks_; ++mask) {
    const double exposure = total_of(instrument_) * share(weights[mask]);
    for (Index k = 0; k < passed.cols(); ++k) {
      const double open = std::clamp(passed(mask, k), 0.0, totals_[k]);
      const double closed = totals_[k] - open;
      counts_(mask, k) = exposure * (open + leakage * closed + dark_[k]);
      if (instrument_.two_detectors) {
        counts_(n_masks_ + mask, k) = exposure * (closed + leakage * open + dark_[k]);
      }
    }
  }
  return loss_(counts_, with_gradient ? &gradient_ : nullptr);
}

// The bands whose flip would lower the loss to first order, with the gain for each photon moved.
void Descent::list_flips(const MaskSet& masks) {
  auto gradient = as_eigen(gradient_);
  if (instrument_.two_detectors) gradient.topRows(n_masks_) -= gradient.bottomRows(n_masks_);
  const double scale = gradient.topRows(n_masks_).cwiseAbs().maxCoeff() + 1e-300;
  as_eigen(passed_gradient_) = (gradient.topRows(n_masks_) / scale).cast<float>();
  multiply(passed_gradient_, make_up_, slopes_.view());
  flips_.clear();
  for (std::int32_t mask = 0; mask < n_masks_; ++mask) {
    const float* const slopes = &slopes_(mask, 0);
    const std::uint8_t* const open = &masks.open(mask, 0);
    for (std::int32_t band = 0, n = std::int32_t(light_.rows()); band < n; ++band) {
      const float gain = slopes[band] * float(2 * open[band] - 1);
      if (gain > 0) flips_.push_back({gain, mask, band});
    }
  }
}

// Makes the most promising flips together, halving their number until the loss falls.
void Descent::flip_bands(MaskSet& masks) {
  list_flips(masks);
  const auto better = [](const Flip& a, const Flip& b) {
    return std::tie(a.gain, a.mask, a.band) > std::tie(b.gain, b.mask, b.band);
  };
  const auto n_listed = double(flips_.size());
  for (auto count = Index(std::ceil(n_listed * flip_fraction_)); count > 0; count /= 2) {
    std::ranges::nth_element(flips_, flips_.begin() + count - 1, better);
    flips_.resize(count);
    trial_passed_ = masks.passed;
    for (const Flip& flip : flips_) {
      as_vector(trial_passed_.row(flip.mask)) +=
          (1 - 2 * masks.open(flip.mask, flip.band)) * as_vector(light_.row(flip.band));
    }
    const double loss = evaluate(trial_passed_, masks.weights, true);
    if (loss < masks.loss) {
      for (const Flip& flip : flips_) masks.open(flip.mask, flip.band) ^= 1U;
      std::swap(masks.passed, trial_passed_);
      masks.loss = loss;
      flip_fraction_ = std::min(1.0, 1.5 * double(count) / n_listed);
      return;
    }
  }
  evaluate(masks.passed, masks.weights, true);
}

// The multiplicative algorithm of optimal design: exposure moves to the masks where it is worth
// more than the average.
void Descent::move_shares(MaskSet& masks) {
  std::ranges::fill(worth_, 0);
  for (Index reading = 0; reading < counts_.rows(); ++reading) {
    const Index mask = reading % n_masks_;
    worth_[mask] -= as_vector(gradient_.row(reading)).dot(as_vector(counts_.row(reading))) /
                    share(masks.weights[mask]);
  }
  const double average = as_vector(worth_).dot(as_vector(masks.weights));
  if (!(average > 0) || spare_share_ == 0) return;
  for (int attempt = 0; attempt < 3; ++attempt, share_step_ /= 2) {
    for (Index mask = 0; mask < n_masks_; ++mask) {
      const double ratio = std::clamp(worth_[mask] / average, 0.25, 4.0);
      trial_weights_[mask] =
          std::max(masks.weights[mask] * std::pow(ratio, share_step_), 1e-3 / double(n_masks_));
    }
    as_vector(trial_weights_) /= as_vector(trial_weights_).sum();
    const double loss = evaluate(masks.passed, trial_weights_, true);
    if (loss < masks.loss) {
      masks.weights = trial_weights_;
      masks.loss = loss;
      share_step_ *= 1.2;
      return;
    }
  }
  evaluate(masks.passed, masks.weights, true);
}

void Descent::descend(MaskSet& masks, double tolerance, double rival) {
  flip_fraction_ = 1;
  share_step_ = 0.5;
  // Each move starts from the gradient that the one before it leaves.
  masks.loss = evaluate(masks.passed, masks.weights, true);
  for (int round = 0; round < 200; ++round) {
    const double before = masks.loss;
    flip_bands(masks);
    move_shares(masks);
    const double gain = before - masks.loss;
    if (!(gain > tolerance) || (round > 3 && masks.loss - 20 * gain > rival)) return;
  }
}

void Descent::replace_idle_masks(MaskSet& masks) {
  for (Index mask = 0; mask < n_masks_; ++mask) {
    if (masks.weights[mask] > 0.2 / double(n_masks_)) continue;
    MaskSet trial = masks;
    const Index longest = argmax(masks.weights);
    std::ranges::copy(masks.open.row(longest), trial.open.row(mask).begin());
    find_passed(trial, mask);
    trial.weights[mask] = trial.weights[longest] =
        (masks.weights[mask] + masks.weights[longest]) / 2;
    descend(trial, 1e-6);
    if (trial.loss < masks.loss + 1e-4) masks = std::move(trial);
  }
}

}  // namespace fewsense::spectra
