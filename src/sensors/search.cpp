#include "sensors/search.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/order.hpp"
#include "core/parallel.hpp"
#include "sensors/survival.hpp"

namespace fewsense::sensors {
namespace {

/// A placement that always has a known way to be completed.
class SafePlacement {
 public:
  explicit SafePlacement(const Search& search)
      : search_(search), placement_(search.rules), witness_(search.rules.witness) {}

  const Placement& placement() const { return placement_; }

  bool try_add(Index device) {
    if (!placement_.admits(device)) return false;
    placement_.add(device);
    if (std::ranges::count(witness_, device) > 0) return true;
    // The old witness, less one device, nearly always serves again.
    Index effort = 4 * std::ssize(witness_) * std::ssize(witness_) + 1000;
    auto found = placement_.completion(witness_, effort, search_.context);
    if (!found && spare_effort_ > 0) {
      const Devices all(search_.candidates.begin(), search_.candidates.end());
      const Index granted = effort = spare_effort_ / 8;
      found = placement_.completion(all, effort, search_.context);
      spare_effort_ -= granted - effort + std::ssize(all);
    }
    if (!found) {
      placement_.remove(device);
      return false;
    }
    witness_ = std::move(*found);
    spare_effort_ = effort_for_a_step;
    return true;
  }

  Devices witness() const { return witness_; }

 private:
  static constexpr Index effort_for_a_step = 400'000;
  const Search& search_;
  Placement placement_;
  Devices witness_;
  Index spare_effort_ = effort_for_a_step;
};

Devices admitted(const Placement& placement, Devices devices) {
  std::erase_if(devices, [&](Index device) { return !placement.admits(device); });
  return devices;
}

}  // namespace

Devices Search::forward(Objective* objective, std::span<const Index> preferred,
                        double cost_power) const {
  SafePlacement safe(*this);
  const auto take = [&](Index device) {
    const bool taken = safe.try_add(device);
    if (taken && objective != nullptr) objective->add(device);
    return taken;
  };
  for (const Index device : rules.required) take(device);
  for (const Index device : preferred) take(device);
  // Limits only tighten as devices are added, so one that fails to fit is not tried again.
  Devices open(candidates.begin(), candidates.end());
  while (objective != nullptr && !(open = admitted(safe.placement(), std::move(open))).empty()) {
    check_cancelled(context);
    std::vector<double> scores = objective->gains(open);
    for (std::size_t i = 0; cost_power > 0 && i < open.size(); ++i) {
      if (scores[i] > 0) scores[i] /= std::pow(rules.costs[open[i]] + 1e-100, cost_power);
    }
    const Index best = argmax(scores);
    // With no count to reach, what is left of a budget is not spent on nothing.
    if (!rules.count && scores[best] <= 0 && safe.placement().is_complete()) break;
    if (take(open[best])) continue;
    for (const Index next : top_indices(scores, std::ssize(scores))) {
      if (next != best && take(open[next])) break;
      open[next] = -1;
    }
    std::erase(open, -1);
  }
  for (const Index device : safe.witness()) {
    if (!safe.placement().is_complete()) take(device);
  }
  return safe.placement().devices();
}

Devices Search::best_forward(ReversibleObjective& objective,
                             std::span<const Index> preferred) const {
  if (!rules.budget) return forward(&objective, preferred);
  Devices best;
  double best_value = std::numeric_limits<double>::lowest();
  for (const double cost_power : {1.0, 0.5, 0.0}) {
    Devices design = forward(&objective, preferred, cost_power);
    const double value = objective.value();
    for (Index i = std::ssize(design) - 1; i >= 0; --i) objective.remove(design[i]);
    if (value <= best_value) continue;
    best_value = value;
    best = std::move(design);
  }
  for (const Index device : best) objective.add(device);
  return best;
}

void Search::exchange(ReversibleObjective& objective, Devices& design, Index n_kept,
                      int max_sweeps) const {
  Placement placement(rules);
  for (const Index device : design) placement.add(device);
  const Devices all(candidates.begin(), candidates.end());
  const Index n_free = std::ssize(design) - n_kept;
  double value = objective.value();
  for (Index step = 0, unchanged = 0; step < max_sweeps * n_free && unchanged < n_free; ++step) {
    check_cancelled(context);
    ++unchanged;
    Index& device = design[n_kept + step % n_free];
    placement.remove(device);
    objective.remove(device);
    Devices open = admitted(placement, all);
    if (!rules.count && !rules.quotas.empty()) {
      std::erase_if(open, [&](Index rival) {
        placement.add(rival);
        const bool complete = placement.is_complete();
        placement.remove(rival);
        return !complete;
      });
    }
    const Index rival = open.empty() ? device : open[argmax(objective.gains(open))];
    objective.add(rival);
    if (rival != device) {
      // Gains may be estimates, so the value has the last word.
      const double new_value = objective.value();
      if (new_value > value + 1e-6 * std::abs(value) + 1e-14) {
        value = new_value;
        device = rival;
        unchanged = 1;
      } else {
        objective.remove(rival);
        objective.add(device);
      }
    }
    placement.add(device);
  }
}

Index Search::n_leading(const Devices& design, std::span<const Index> preferred) const {
  const auto is_preferred = [&](Index device) { return std::ranges::count(preferred, device) > 0; };
  return std::find_if_not(design.begin() + std::ssize(rules.required), design.end(), is_preferred) -
         design.begin();
}

Devices Search::with_exchanges(ReversibleObjective& objective,
                               std::span<const Index> preferred) const {
  if (rules.n_lost > 0) return design_to_survive(*this, objective, preferred);
  Devices design = best_forward(objective, preferred);
  exchange(objective, design, n_leading(design, preferred), sweeps);
  return design;
}

Devices best_in_turn(Objective& objective, Devices candidates, Index count) {
  count = std::min(count, std::ssize(candidates));
  for (Index taken = 0; taken < count; ++taken) {
    const auto rest = std::span(candidates).subspan(taken);
    std::swap(rest[0], rest[argmax(objective.gains(rest))]);
    objective.add(rest[0]);
  }
  candidates.resize(count);
  return candidates;
}

Ranking rank_devices(ReversibleObjective& objective, Devices design, Index n_kept) {
  std::vector<double> gains;
  double value = objective.value();
  for (Index rank = 0; rank < std::ssize(design); ++rank) {
    if (rank >= n_kept) {
      const auto rest = std::span(design).subspan(rank);
      std::swap(rest[0], rest[argmax(objective.gains(rest))]);
    }
    const bool useless = objective.gains(std::span(design).subspan(rank, 1))[0] < 0;
    objective.add(design[rank]);
    const double gain = objective.value() - value;
    value += gain;
    gains.push_back(useless || gain < 1e-9 ? 0 : gain);
  }
  return {std::move(design), std::move(gains)};
}

}  // namespace fewsense::sensors
