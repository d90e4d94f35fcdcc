#pragma once

// The limits on where sensors may go. Everything is chosen by device: a group of columns, or more
// often a single one.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fewsense/sensors.hpp"

namespace fewsense::sensors {

using Devices = std::vector<Index>;

struct Quota {
  std::string name;
  Index least = 0;
  Index most = 0;
};

/// The user's limits, checked and put in terms of devices.
struct Rules {
  /// `missing` is each column's share of missing cells. Refuses limits that cannot all hold.
  Rules(const SensorOptions& options, std::span<const std::string> column_names,
        std::span<const double> missing, const Context& context);

  Index n_devices() const { return std::ssize(columns); }
  std::vector<Index> columns_of(std::span<const Index> devices) const;
  bool reads_everything() const { return !count && !budget; }
  /// The number of devices that a search will choose, or a guess if only the budget decides.
  Index expected_count() const;

  /// By device.
  std::vector<std::vector<Index>> columns;
  std::vector<double> costs;
  std::vector<std::vector<int>> quotas_of;

  Devices required;
  /// Those that may be chosen, the required among them. Rising.
  Devices allowed;
  std::optional<Index> count;
  std::optional<double> budget;
  double least_cost = 0;
  std::vector<Quota> quotas;
  /// The most quotas with a least that one device counts towards.
  Index quota_overlap = 1;
  Matrix coordinates;
  double min_distance = 0;
  /// How many devices the design should be able to lose.
  Index n_lost = 0;
  /// One design that keeps every limit.
  Devices witness;
};

/// A set of devices on its way to being a design.
class Placement {
 public:
  explicit Placement(const Rules& rules);

  const Devices& devices() const { return devices_; }
  /// False if adding the device breaks a limit, or plainly leaves too little for the rest.
  bool admits(Index device) const;
  bool is_complete() const;
  void add(Index device);
  void remove(Index device);

  /// A design that keeps every limit, made of these devices and some of the candidates. The search
  /// backtracks, and gives up when it has used up `effort`, in candidates looked at.
  std::optional<Devices> completion(Devices candidates, Index& effort,
                                    const Context& context) const;

 private:
  void count_in(Index device, int change);
  bool keeps_its_distance(Index device) const;
  bool extend(Devices open, Index& effort, const Context& context);
  bool could_be_met(const Devices& open, int& tightest_quota) const;

  const Rules* rules_;
  Devices devices_;
  std::vector<bool> chosen_;
  std::vector<Index> in_quota_;
  Index shortfall_ = 0;
  double spent_ = 0;
};

}  // namespace fewsense::sensors
