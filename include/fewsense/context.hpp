#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace fewsense {

enum class Device : std::uint8_t { cpu, cuda };

/// How work is run. Both callbacks are called only on the thread that called the library.
struct Context {
  /// 0 uses every core, or OMP_NUM_THREADS if that is fewer. Results never depend on it.
  int n_threads = 0;
  std::uint64_t seed = 0;
  Device device = Device::cpu;
  /// Receives the name of the current stage and the fraction of it that is done.
  std::function<void(std::string_view stage, double fraction)> progress;
  /// Polled often. Returning true stops the work with `Cancelled`.
  std::function<bool()> cancelled;
};

}  // namespace fewsense
