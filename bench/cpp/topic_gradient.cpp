// One step of the published recipe at the paper's size: a Theorem 1 gradient and its update.
// Usage: bench_topic_gradient [cuda]

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string_view>
#include <thread>

#include "core/parallel.hpp"
#include "counts/count_table.hpp"
#include "counts/soft_masks.hpp"
#include "information/device_gradient.hpp"

namespace {

using namespace fewsense;

constexpr Index n_columns = 8052;
constexpr Index n_topics = 100;
constexpr Index n_masks = 150;
constexpr int iterations = 50;

template <class Work>
double least_seconds(Work work) {
  double least = 1e9;
  for (int run = 0; run < 4; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    least = std::min(
        least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return least;
}

/// In GFLOP/s, with a large product of its own on each core.
double peak_sgemm_rate() {
  const FloatMatrix square(2048, 2048, 1);
  std::vector<FloatMatrix> outs(std::thread::hardware_concurrency(), square);
  const double seconds = least_seconds([&] {
    parallel_for({}, std::ssize(outs), [&](Index core) { multiply(square, square, outs[core]); });
  });
  return 2e-9 * 2048 * 2048 * 2048 * double(outs.size()) / seconds;
}

FloatMatrix random_topics() {
  FloatMatrix loadings(n_columns, padded(n_topics));
  Random random(Stream(0, "topics"));
  for (Index j = 0; j < n_columns; ++j) {
    for (Index t = 0; t < n_topics; ++t) loadings(j, t) = random.gamma(0.1F) / (0.1F * n_columns);
  }
  return loadings;
}

}  // namespace

int main(int argc, char** argv) try {
  const bool on_gpu = argc > 1 && std::string_view(argv[1]) == "cuda";
  const Context context{.device = on_gpu ? Device::cuda : Device::cpu};
  const auto backend = make_backend(context);
  const Array<float> loadings(*backend, random_topics());
  const counts::Pools pools({}, n_masks,
                            counts::count_totals(Matrix(1, n_columns, 1), context).value());
  const Index n_steps = on_gpu ? 500 : 8;
  const double gigaflop = 4e-9 * iterations * n_columns * n_topics * n_masks;

  const double sgemm_rate = peak_sgemm_rate();
  std::printf("sgemm on this CPU: %.0f GFLOP/s\n", sgemm_rate);

  for (const bool geometric : {false, true}) {
    counts::SoftMasks masks(*backend, pools, padded(n_masks), Stream(0, "masks"));
    const FactorGradient gradient(*backend, n_topics, std::vector<double>(n_masks),
                                  {.iterations = iterations, .geometric = geometric}, n_columns);
    const double seconds =
        least_seconds([&] {
          counts::ascend_information(*backend, masks, loadings, gradient, {"", n_steps, 0.1},
                                     Stream(0, "draws"), context);
          // Reading a value waits for the device.
          float cell = 0;
          backend->copy(masks.values().data(), &cell, sizeof(cell));
        }) /
        double(n_steps);
    std::printf("%-28s %8.3f ms a step, %.0f GFLOP/s, %.0f%% of sgemm\n",
                geometric ? "exp(digamma) weights:" : "mean weights:", 1e3 * seconds,
                gigaflop / seconds, 100 * gigaflop / seconds / sgemm_rate);
  }
} catch (const std::exception& error) {
  std::printf("%s\n", error.what());
  return 1;
}
