#pragma once

// Greedy search under the limits, for any measure of a design's worth.

#include <span>
#include <vector>

#include "sensors/rules.hpp"

namespace fewsense::sensors {

/// The worth of a set of devices that grows one at a time.
class Objective {
 public:
  virtual ~Objective() = default;
  virtual void add(Index device) = 0;
  /// What each would add. It is negative for one that should be taken only if nothing else can be.
  virtual std::vector<double> gains(std::span<const Index> devices) = 0;
};

class ReversibleObjective : public Objective {
 public:
  virtual void remove(Index device) = 0;
  /// Minus the share of the answer's uncertainty that is left: -1 for no sensors, and 0 at best.
  virtual double value() = 0;
};

struct Search {
  const Rules& rules;
  /// Allowed devices, among them the rules' witness.
  std::span<const Index> candidates;
  const Context& context;

  /// Exchanges seldom change anything after this many.
  static constexpr int sweeps = 3;

  /// A design that keeps the limits: the required devices, then those of `preferred` that fit, then
  /// always the greatest gain / cost ^ `cost_power` that leaves a way to finish. The objective must
  /// be empty, and ends holding the design. With no objective, the witness finishes the design.
  Devices forward(Objective* objective, std::span<const Index> preferred = {},
                  double cost_power = 0) const;
  /// The same, but under a budget the best of several weights on cost.
  Devices best_forward(ReversibleObjective& objective, std::span<const Index> preferred = {}) const;
  /// `best_forward`, then exchanges among the devices that are neither required nor preferred.
  /// If the design must survive losses, both go by the objective after the worst.
  Devices with_exchanges(ReversibleObjective& objective,
                         std::span<const Index> preferred = {}) const;
  /// How many of a design's first devices are required or preferred.
  Index n_leading(const Devices& design, std::span<const Index> preferred) const;
  /// Replaces one device at a time with the best that keeps the limits, until none changes or
  /// `max_sweeps` are done. The first `n_kept` stay. The objective must hold the design.
  void exchange(ReversibleObjective& objective, Devices& design, Index n_kept,
                int max_sweeps) const;
};

/// Up to `count` of the candidates, each the best given those before it, under no limits.
Devices best_in_turn(Objective& objective, Devices candidates, Index count);

struct Ranking {
  Devices devices;
  /// What each adds to those before it.
  std::vector<double> gains;
};

/// Keeps the first `n_kept` in their order, and sorts the rest greedily. The objective is empty.
Ranking rank_devices(ReversibleObjective& objective, Devices design, Index n_kept);

}  // namespace fewsense::sensors
