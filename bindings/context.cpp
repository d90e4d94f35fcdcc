#include <chrono>

#include "convert.hpp"
#include "core/require.hpp"

namespace fewsense {
namespace {

/// Says yes at most every 50 ms: each callback takes the GIL, which another thread may hold.
class Throttle {
 public:
  bool due() {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_ < std::chrono::milliseconds(50)) return false;
    last_ = now;
    return true;
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

void make_context(Context* self, int n_threads, std::uint64_t seed, std::string_view device,
                  nb::handle progress) {
  require(device == "cpu" || device == "cuda", "device is '", device,
          "', but must be 'cpu' or 'cuda'");
  auto* const context = new (self) Context{.n_threads = n_threads,
                                           .seed = seed,
                                           .device = device == "cuda" ? Device::cuda : Device::cpu};
  // The signal handler's exception, usually KeyboardInterrupt, unwinds the work.
  context->cancelled = [throttle = std::make_shared<Throttle>()] {
    if (!throttle->due()) return false;
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    return false;
  };
  if (progress.is_none()) return;
  context->progress = [progress, throttle = std::make_shared<Throttle>()](std::string_view stage,
                                                                          double fraction) {
    if (!throttle->due()) return;
    const nb::gil_scoped_acquire gil;
    progress(stage, fraction);
  };
}

}  // namespace

void bind_context(nb::module_& module) {
  nb::class_<Context>(module, "Context")
      .def("__init__", make_context, "n_threads"_a, "seed"_a, "device"_a, "progress"_a.none(),
           nb::keep_alive<1, 5>());
}

}  // namespace fewsense
