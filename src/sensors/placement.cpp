#include <algorithm>
#include <limits>

#include "core/parallel.hpp"
#include "sensors/rules.hpp"

namespace fewsense::sensors {
namespace {

// Costs of 0.1 and 0.2 fit a budget of 0.3, and grid points 0.1 apart keep a distance of 0.1.
constexpr double rounding = 1e-12;

}  // namespace

Placement::Placement(const Rules& rules)
    : rules_(&rules), chosen_(rules.n_devices()), in_quota_(rules.quotas.size()) {
  for (const Quota& quota : rules.quotas) shortfall_ += quota.least;
}

bool Placement::keeps_its_distance(Index device) const {
  const Matrix& places = rules_->coordinates;
  const double least = rules_->min_distance * rules_->min_distance * (1 - rounding);
  for (const Index other : devices_) {
    for (const Index a : rules_->columns[other]) {
      for (const Index b : rules_->columns[device]) {
        double square = 0;
        for (Index axis = 0; axis < places.cols(); ++axis) {
          square += (places(a, axis) - places(b, axis)) * (places(a, axis) - places(b, axis));
        }
        if (square < least) return false;
      }
    }
  }
  return true;
}

bool Placement::admits(Index device) const {
  const Rules& rules = *rules_;
  const Index left = rules.count ? *rules.count - std::ssize(devices_) - 1 : 0;
  if (chosen_[device] || left < 0) return false;
  if (rules.budget && spent_ + rules.costs[device] + double(left) * rules.least_cost >
                          *rules.budget * (1 + rounding)) {
    return false;
  }
  if (!rules.quotas.empty()) {
    Index shortfall = shortfall_;
    for (const int quota : rules.quotas_of[device]) {
      if (in_quota_[quota] >= rules.quotas[quota].most) return false;
      shortfall -= Index(in_quota_[quota] < rules.quotas[quota].least);
    }
    if (rules.count && shortfall > left * rules.quota_overlap) return false;
  }
  return rules.min_distance == 0 || keeps_its_distance(device);
}

bool Placement::is_complete() const {
  if (shortfall_ > 0) return false;
  return rules_->count ? std::ssize(devices_) == *rules_->count : !devices_.empty();
}

void Placement::count_in(Index device, int change) {
  chosen_[device] = change > 0;
  spent_ = 0;
  for (const Index chosen : devices_) spent_ += rules_->costs[chosen];
  if (rules_->quotas.empty()) return;
  for (const int quota : rules_->quotas_of[device]) {
    const Index least = rules_->quotas[quota].least;
    shortfall_ -= std::max<Index>(0, least - in_quota_[quota]);
    in_quota_[quota] += change;
    shortfall_ += std::max<Index>(0, least - in_quota_[quota]);
  }
}

void Placement::add(Index device) {
  devices_.push_back(device);
  count_in(device, 1);
}

void Placement::remove(Index device) {
  std::erase(devices_, device);
  count_in(device, -1);
}

// Bounds on what the open devices, cheapest first, can still do. They are exact where no two quotas
// overlap and no distance is kept, so that the search then never has to turn back.
bool Placement::could_be_met(const Devices& open, int& tightest_quota) const {
  const Rules& rules = *rules_;
  const Index n_quotas = std::ssize(rules.quotas);
  const auto lacking = [&](Index quota) { return rules.quotas[quota].least - in_quota_[quota]; };
  // The cheapest way to meet each least, and the other devices that the mosts leave room for.
  std::vector<Index> available(n_quotas);
  std::vector<Index> charged(n_quotas);
  std::vector<double> spare_costs;
  double cost = spent_;
  Index n_reserved = 0;
  for (const Index device : open) {
    bool reserved = false;
    int cap = -1;
    for (const int quota : n_quotas == 0 ? std::span<const int>() : rules.quotas_of[device]) {
      reserved |= available[quota]++ < lacking(quota);
      if (cap < 0 || rules.quotas[quota].most < rules.quotas[cap].most) cap = quota;
    }
    const bool fits = cap < 0 || in_quota_[cap] + charged[cap]++ < rules.quotas[cap].most;
    if (reserved && rules.quota_overlap == 1) {
      cost += rules.costs[device];
      ++n_reserved;
    } else if (fits) {
      spare_costs.push_back(rules.costs[device]);
    }
  }
  Index least_slack = std::numeric_limits<Index>::max();
  for (int quota = 0; quota < n_quotas; ++quota) {
    if (lacking(quota) <= 0 || available[quota] - lacking(quota) >= least_slack) continue;
    least_slack = available[quota] - lacking(quota);
    tightest_quota = quota;
  }
  const Index n_spare = rules.count ? *rules.count - std::ssize(devices_) - n_reserved : 0;
  if (least_slack < 0 || n_spare < 0 || n_spare > std::ssize(spare_costs)) return false;
  for (Index i = 0; i < n_spare; ++i) cost += spare_costs[i];
  return !rules.budget || cost <= *rules.budget * (1 + rounding);
}

bool Placement::extend(Devices open, Index& effort, const Context& context) {
  if (is_complete()) return true;
  check_cancelled(context);
  std::erase_if(open, [&](Index device) { return !admits(device); });
  while (!open.empty()) {
    effort -= std::ssize(open) + std::ssize(devices_) + 16;
    int quota = -1;
    if (effort < 0 || !could_be_met(open, quota)) return false;
    const auto next = std::ranges::find_if(open, [&](Index device) {
      return quota < 0 || std::ranges::count(rules_->quotas_of[device], quota) > 0;
    });
    const Index device = *next;
    open.erase(next);
    add(device);
    if (extend(open, effort, context)) return true;
    remove(device);
  }
  return false;
}

std::optional<Devices> Placement::completion(Devices candidates, Index& effort,
                                             const Context& context) const {
  const Rules& rules = *rules_;
  Placement trial = *this;
  if (rules.budget) {
    std::ranges::stable_sort(candidates, {}, [&](Index device) { return rules.costs[device]; });
  }
  // Taking whatever fits is enough, unless the limits are tight.
  for (const Index device : candidates) {
    if (trial.is_complete()) break;
    if (trial.admits(device)) trial.add(device);
  }
  if (trial.is_complete()) return trial.devices_;
  trial = *this;
  if (trial.extend(std::move(candidates), effort, context)) return trial.devices_;
  return std::nullopt;
}

}  // namespace fewsense::sensors
