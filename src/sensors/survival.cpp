#include "sensors/survival.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {
namespace {

// Keeps a perfect design's powers and their ratios within a double's range.
constexpr double least_left = 1e-12;

/// Another objective's value after the worst loss of `n_lost` devices.
class WorstLoss final : public ReversibleObjective {
 public:
  /// `intact` holds no device, and is used by nothing else while this is.
  WorstLoss(ReversibleObjective& intact, Index n_lost);

  void add(Index device) override;
  void remove(Index device) override;
  std::vector<double> gains(std::span<const Index> devices) override;
  double value() override;

 private:
  struct Loss {
    /// Rising.
    Devices devices;
    /// The share of the uncertainty that is left without them.
    double left = 0;
  };

  /// What `measure` returns while the devices are out.
  auto without(const Devices& lost, auto measure);
  /// Every loss that is one more device than one of the worst of a size less, the worst first.
  const std::vector<Loss>& losses(Index size);

  ReversibleObjective& intact_;
  Index n_lost_;
  Devices chosen_;
  /// By size, as far as they have been needed since the design last changed.
  std::vector<std::vector<Loss>> losses_;
};

WorstLoss::WorstLoss(ReversibleObjective& intact, Index n_lost)
    : intact_(intact), n_lost_(n_lost) {}

void WorstLoss::add(Index device) {
  intact_.add(device);
  chosen_.push_back(device);
  losses_.clear();
}

void WorstLoss::remove(Index device) {
  intact_.remove(device);
  std::erase(chosen_, device);
  losses_.clear();
}

auto WorstLoss::without(const Devices& lost, auto measure) {
  for (const Index device : lost) intact_.remove(device);
  auto result = measure();
  for (const Index device : lost) intact_.add(device);
  return result;
}

const std::vector<WorstLoss::Loss>& WorstLoss::losses(Index size) {
  const auto left = [&] { return std::max(least_left, -intact_.value()); };
  if (losses_.empty()) losses_.push_back({{{}, left()}});
  size = std::min(size, std::ssize(chosen_));
  while (std::ssize(losses_) <= size) {
    std::vector<Loss> next;
    for (Index w = 0; w < std::min(settings.survival.n_worst, std::ssize(losses_.back())); ++w) {
      const Devices& lost = losses_.back()[w].devices;
      for (const Index device : chosen_) {
        if (std::ranges::binary_search(lost, device)) continue;
        Devices more = lost;
        more.insert(std::ranges::lower_bound(more, device), device);
        if (std::ranges::count(next, more, &Loss::devices) == 0)
          next.push_back({more, without(more, left)});
      }
    }
    std::ranges::stable_sort(next, std::greater(), &Loss::left);
    losses_.push_back(std::move(next));
  }
  return losses_[size];
}

double WorstLoss::value() {
  const std::vector<Loss>& all = losses(n_lost_);
  double sum = 0;
  for (const Loss& loss : all) sum += std::pow(loss.left, settings.survival.power);
  return -std::pow(sum / double(all.size()), 1 / settings.survival.power);
}

std::vector<double> WorstLoss::gains(std::span<const Index> devices) {
  // Until one device would be left, every design is as bad as none.
  if (std::ssize(chosen_) < n_lost_) return intact_.gains(devices);
  const std::vector<Loss>& all = losses(n_lost_);
  Eigen::ArrayXd before = Eigen::ArrayXd::Zero(std::ssize(devices));
  Eigen::ArrayXd after = before;
  Eigen::ArrayXd greatest = before - 2;
  for (Index w = 0; w < std::min(settings.survival.n_worst, std::ssize(all)); ++w) {
    const std::vector<double> own = without(all[w].devices, [&] { return intact_.gains(devices); });
    greatest = greatest.max(as_vector(own).array());
    before += std::pow(all[w].left, settings.survival.power);
    after += (all[w].left - as_vector(own).array().max(0.0))
                 .max(least_left)
                 .pow(settings.survival.power);
  }
  const double root = 1 / settings.survival.power;
  std::vector<double> gains(devices.size());
  as_vector(gains) = (greatest < 0).select(greatest, before.pow(root) - after.pow(root));
  return gains;
}

/// One more small design than may be lost, with no device in common, and their best devices first.
/// Exchanges alone cannot reach it: a spare for one of two vital sensors leaves the worst as it is.
Devices in_layers(const Search& search, ReversibleObjective& objective) {
  const Index n_layers = search.rules.n_lost + 1;
  Devices open(search.candidates.begin(), search.candidates.end());
  std::vector<Devices> layers;
  while (std::ssize(layers) < n_layers) {
    layers.push_back(best_in_turn(objective, open, search.rules.expected_count() / n_layers));
    for (const Index device : layers.back()) {
      objective.remove(device);
      std::erase(open, device);
    }
  }
  Devices devices;
  for (std::size_t rank = 0; rank < layers[0].size(); ++rank) {
    for (const Devices& layer : layers) {
      if (rank < layer.size()) devices.push_back(layer[rank]);
    }
  }
  return devices;
}

}  // namespace

Devices design_to_survive(const Search& search, ReversibleObjective& objective,
                          std::span<const Index> preferred) {
  const Devices plain(preferred.begin(), preferred.end());
  Devices layered = plain;
  std::ranges::copy(in_layers(search, objective), std::back_inserter(layered));
  WorstLoss after_losses(objective, search.rules.n_lost);
  Devices best;
  double best_value = -HUGE_VAL;
  for (const Devices& start : {plain, layered}) {
    Devices design = search.best_forward(after_losses, start);
    search.exchange(after_losses, design, search.n_leading(design, preferred), Search::sweeps);
    const double value = after_losses.value();
    for (const Index device : design) after_losses.remove(device);
    if (!best.empty() && value <= best_value) continue;
    best_value = value;
    best = std::move(design);
  }
  for (const Index device : best) objective.add(device);
  return best;
}

}  // namespace fewsense::sensors
