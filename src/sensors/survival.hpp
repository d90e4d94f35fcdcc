#pragma once

#include <vector>

#include "sensors/search.hpp"

namespace fewsense::sensors {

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

}  // namespace fewsense::sensors
