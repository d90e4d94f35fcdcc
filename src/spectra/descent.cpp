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
      problem_(problem),
      loss_(problem.loss),
      n_masks_(n_masks),
      least_share_(instrument.min_exposure / total_of(instrument)),
      spare_share_(std::max(0.0, 1 - least_share_ * double(n_masks))),
      totals_(light_.cols()),
      magnitudes_(light_.cols()),
      make_up_(light_.cols(), light_.rows()),
      counts_(n_masks * n_detectors(instrument), light_.cols()),
      gradient_(counts_),
      noise_(counts_.rows()),
      edge_sums_(n_masks),
      edge_slopes_(n_masks),
      passed_gradient_(n_masks, light_.cols()),
      slopes_(n_masks, light_.rows()),
      trial_weights_(n_masks),
      worth_(n_masks) {
  as_vector(totals_) = as_eigen(problem.light).rowwise().sum();
  as_vector(magnitudes_) = as_eigen(problem.light).cwiseAbs().rowwise().sum().cwiseMax(1e-100);
  for (Index band = 0; band < light_.rows(); ++band) {
    const auto light = as_vector(light_.row(band));
    per_light_.push_back(1 / (light.cwiseAbs().sum() + 1e-300));
    as_eigen(make_up_).col(band) = (light * per_light_.back()).cast<float>();
  }
  for (std::size_t bin = 0; bin < problem.edge_variances.size(); ++bin) {
    if (bands.band_of_bin[bin] != std::ssize(edge_variances_)) continue;
    edge_variances_.push_back(std::pow(1 - instrument.leakage, 2) * problem.edge_variances[bin]);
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
  const std::vector<Index>& spectra = problem_.spectra;
  const Index n = std::ssize(spectra);
  const Index n_chosen = 1 + random.below(std::max<Index>(1, n / 2));
  const double most_factor = std::min(2.0, double(n) / double(n_chosen));
  const double factor = 1 + random.uniform() * (most_factor - 1);
  Eigen::VectorXd contrast = Eigen::VectorXd::Zero(light_.cols());
  for (const Index k : spectra) contrast[k] = -factor / double(n);
  for (Index draw = 0; draw < n_chosen; ++draw) {
    contrast[spectra[random.below(n)]] += 1 / double(n_chosen);
  }
  contrast.array() /= as_vector(magnitudes_).array();
  for (Index band = 0; band < light_.rows(); ++band) {
    masks.open(mask, band) = std::uint8_t(as_vector(light_.row(band)).dot(contrast) > 0);
  }
  // Descent cannot leave an empty mask, and among a few bands it cannot reach every good one.
  masks.open(mask, random.below(light_.rows())) = 1;
  find_passed(masks, mask);
  masks.weights[mask] = 1 / double(n_masks_);
  as_vector(masks.weights) /= as_vector(masks.weights).sum();
}

double Descent::evaluate(const ByteMatrix& masks, const Matrix& passed,
                         std::span<const double> weights, bool with_gradient) {
  for (Index mask = 0; mask < n_masks_; ++mask) {
    edge_sums_[mask] = sum_at_edges(masks.row(mask), edge_variances_);
  }
  return evaluate(passed, weights, with_gradient);
}

double Descent::evaluate(const Matrix& passed, std::span<const double> weights,
                         bool with_gradient) {
  const double leakage = instrument_.leakage;
  for (Index mask = 0; mask < n_masks_; ++mask) {
    const double exposure = total_of(instrument_) * share(weights[mask]);
    for (Index k = 0; k < passed.cols(); ++k) {
      const double open = passed(mask, k);
      const double closed = totals_[k] - open;
      counts_(mask, k) = exposure * (open + leakage * closed + problem_.dark[k]);
      if (instrument_.two_detectors) {
        counts_(n_masks_ + mask, k) = exposure * (closed + leakage * open + problem_.dark[k]);
      }
    }
    const double variance = exposure * exposure * edge_sums_[mask];
    for (Index reading = mask; reading < counts_.rows(); reading += n_masks_) {
      noise_[reading] = discount(problem_, instrument_, exposure, variance, counts_.row(reading));
    }
  }
  return loss_(counts_, with_gradient ? &gradient_ : nullptr);
}

// Turns the gradient into one in the counts before `discount`, and in the edges' variance.
void Descent::undo_discounts(const MaskSet& masks) {
  std::ranges::fill(edge_slopes_, 0);
  for (Index reading = 0; reading < gradient_.rows(); ++reading) {
    const ExcessNoise& noise = noise_[reading];
    if (noise.efficiency() == 1 && edge_variances_.empty()) continue;
    auto slopes = as_vector(gradient_.row(reading));
    const double per_noise = -slopes.dot(as_vector(counts_.row(reading))) / noise.mean;
    slopes = noise.efficiency() *
             (slopes + per_noise * (noise.dead_time - noise.edges) * as_vector(problem_.typical));
    const double exposure = total_of(instrument_) * share(masks.weights[reading % n_masks_]);
    edge_slopes_[reading % n_masks_] +=
        noise.efficiency() * per_noise * exposure / (1 - instrument_.leakage);
  }
}

// The loss's slope in each mask's bands for each photon, over the scale that is returned.
double Descent::fill_slopes(const MaskSet& masks) {
  undo_discounts(masks);
  auto gradient = as_eigen(gradient_);
  if (instrument_.two_detectors) gradient.topRows(n_masks_) -= gradient.bottomRows(n_masks_);
  const double scale = gradient.topRows(n_masks_).cwiseAbs().maxCoeff() + 1e-300;
  as_eigen(passed_gradient_) = (gradient.topRows(n_masks_) / scale).cast<float>();
  multiply(passed_gradient_, make_up_, slopes_.view());
  return scale;
}

// The bands whose flip would lower the loss to first order, with the gain for each photon moved.
void Descent::list_flips(const MaskSet& masks) {
  const double scale = fill_slopes(masks);
  flips_.clear();
  for (std::int32_t mask = 0; mask < n_masks_; ++mask) {
    float* const slopes = &slopes_(mask, 0);
    const std::uint8_t* const open = &masks.open(mask, 0);
    // Opening a band removes an edge with an open neighbour, and makes one with a closed one.
    for (Index band = 1; band < std::ssize(edge_variances_); ++band) {
      const double cost = edge_slopes_[mask] / scale * edge_variances_[band];
      slopes[band] += float(cost * per_light_[band] * (1 - 2 * open[band - 1]));
      slopes[band - 1] += float(cost * per_light_[band - 1] * (1 - 2 * open[band]));
    }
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
    trial_open_ = masks.open;
    trial_passed_ = masks.passed;
    for (const Flip& flip : flips_) {
      trial_open_(flip.mask, flip.band) ^= 1U;
      as_vector(trial_passed_.row(flip.mask)) +=
          (1 - 2 * masks.open(flip.mask, flip.band)) * as_vector(light_.row(flip.band));
    }
    const double loss = evaluate(trial_open_, trial_passed_, masks.weights, true);
    if (loss < masks.loss) {
      std::swap(masks.open, trial_open_);
      std::swap(masks.passed, trial_passed_);
      masks.loss = loss;
      flip_fraction_ = std::min(1.0, 1.5 * double(count) / n_listed);
      return;
    }
  }
  evaluate(masks.open, masks.passed, masks.weights, true);
}

// What more exposure is worth to each mask. Returns the average.
double Descent::fill_worth(const MaskSet& masks) {
  std::ranges::fill(worth_, 0);
  for (Index reading = 0; reading < counts_.rows(); ++reading) {
    const Index mask = reading % n_masks_;
    // A longer exposure does not average away what the edges misplace, nor the samples' scatter.
    const double gained =
        1 - noise_[reading].efficiency() * (noise_[reading].edges + noise_[reading].scatter);
    worth_[mask] -= gained *
                    as_vector(gradient_.row(reading)).dot(as_vector(counts_.row(reading))) /
                    share(masks.weights[mask]);
  }
  return as_vector(worth_).dot(as_vector(masks.weights));
}

// The multiplicative algorithm of optimal design: exposure moves to the masks where it is worth
// more than the average.
void Descent::move_shares(MaskSet& masks) {
  const double average = fill_worth(masks);
  if (!(average > 0) || spare_share_ == 0) return;
  for (int attempt = 0; attempt < 3; ++attempt, share_step_ /= 2) {
    for (Index mask = 0; mask < n_masks_; ++mask) {
      const double ratio = std::clamp(worth_[mask] / average, 0.25, 4.0);
      trial_weights_[mask] =
          std::max(masks.weights[mask] * std::pow(ratio, share_step_), 1e-3 / double(n_masks_));
    }
    as_vector(trial_weights_) /= as_vector(trial_weights_).sum();
    const double loss = evaluate(masks.open, masks.passed, trial_weights_, true);
    if (loss < masks.loss) {
      masks.weights = trial_weights_;
      masks.loss = loss;
      share_step_ *= 1.2;
      return;
    }
  }
  evaluate(masks.open, masks.passed, masks.weights, true);
}

void Descent::descend(MaskSet& masks, double tolerance, double rival) {
  flip_fraction_ = 1;
  share_step_ = 0.5;
  // Each move starts from the gradient that the one before it leaves.
  masks.loss = evaluate(masks.open, masks.passed, masks.weights, true);
  for (int round = 0; round < 200; ++round) {
    const double before = masks.loss;
    flip_bands(masks);
    move_shares(masks);
    const double gain = before - masks.loss;
    if (!(gain > tolerance) || (round > 3 && masks.loss - 20 * gain > rival)) return;
  }
}

void Descent::step_grey(Matrix& grey, MaskSet& masks, const AdamRule& adam, FloatMatrix& moments) {
  const Index n_edges = std::ssize(edge_variances_);
  multiply(grey, light_, masks.passed.view());
  for (Index mask = 0; mask < n_masks_; ++mask) {
    edge_sums_[mask] = 0;
    for (Index band = 1; band < n_edges; ++band) {
      edge_sums_[mask] += edge_variances_[band] * std::abs(grey(mask, band) - grey(mask, band - 1));
    }
  }
  evaluate(masks.passed, masks.weights, true);
  const double average = fill_worth(masks);
  const double scale = fill_slopes(masks);
  for (Index mask = 0; mask < n_masks_; ++mask) {
    for (Index band = 1; band < n_edges; ++band) {
      // The slope of an absolute value, rounded so that level neighbours do not chatter.
      const double sign = std::clamp(5 * (grey(mask, band) - grey(mask, band - 1)), -1.0, 1.0);
      const double slope = edge_slopes_[mask] / scale * edge_variances_[band] * sign;
      slopes_(mask, band) += float(slope * per_light_[band]);
      slopes_(mask, band - 1) -= float(slope * per_light_[band - 1]);
    }
    for (Index band = 0; band < grey.cols(); ++band) {
      grey(mask, band) +=
          adam.move(-slopes_(mask, band), moments(mask, band), moments(n_masks_ + mask, band));
    }
    if (!(average > 0)) continue;
    masks.weights[mask] *= std::pow(std::clamp(worth_[mask] / average, 0.25, 4.0), 0.1);
    masks.weights[mask] = std::max(masks.weights[mask], 0.1 / double(n_masks_));
  }
  as_vector(masks.weights) /= as_vector(masks.weights).sum();
}

void Descent::relax(MaskSet& masks) {
  const auto& search = settings.search;
  Matrix grey(masks.open.view());
  FloatMatrix moments(2 * n_masks_, grey.cols());
  for (Index step = 1; step <= search.n_grey_steps; ++step) {
    step_grey(grey, masks, AdamRule(search.grey_rate, step), moments);
    // In the second half, a push away from one half that grows to outweigh any step.
    const double late = std::max(0.0, 2 * double(step) / double(search.n_grey_steps) - 1);
    auto levels = as_eigen(grey).array();
    levels = (levels + search.hardening * search.grey_rate * late * late * (levels - 0.5))
                 .max(0.0)
                 .min(1.0);
  }
  as_eigen(masks.open) = (as_eigen(grey).array() > 0.5).cast<std::uint8_t>();
  for (Index mask = 0; mask < n_masks_; ++mask) find_passed(masks, mask);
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
