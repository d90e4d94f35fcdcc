#include <algorithm>
#include <cstring>
#include <new>
#include <vector>

#include "backend/backend.hpp"
#include "core/eigen.hpp"
#include "core/parallel.hpp"
#include "kernels/cpu/dispatch.hpp"
#include "kernels/cpu/operations.hpp"
#include "kernels/cpu/small_product.hpp"
#include "kernels/cpu/topic_posterior.hpp"

namespace fewsense {
namespace {

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const Context& context) : context_(context) {}

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    static constexpr std::align_val_t cache_line{64};
    return {std::memset(::operator new(bytes, cache_line), 0, bytes),
            [](void* memory) { ::operator delete(memory, cache_line); }};
  }

  void copy(const void* from, void* to, std::size_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }

  void zero(void* memory, std::size_t bytes) override { std::memset(memory, 0, bytes); }

  void multiply(Factor<float> a, Factor<float> b, MatrixView<float> out, float scale,
                float keep) override {
    // Larger products repay BLAS's packing, and are shared among threads.
    constexpr Index most_small_work = 8'000'000;
    if (out.rows * out.cols * a.cols() >= most_small_work)
      return fewsense::multiply(context_, a, b, out, scale, keep);
    const MatrixView<const float> rows = padded_rows(b);
    dispatch([&](auto isa) {
      small_product_kernel(isa, a.stored, a.transposed, rows, out, scale, keep);
    });
  }

  void run(const Operation& operation) override {
    // Enough work in a task to repay waking a thread.
    constexpr Index task_work = 65536;
    const auto [rows, row_work] = std::visit(
        []<class Op>(const Op& op) -> std::pair<Index, Index> {
          if constexpr (requires { op.row_work(); }) {
            return {op.rows, op.row_work()};
          } else if constexpr (HasLanes<Op>) {
            return {op.rows, op.cols};
          } else {
            return {op.rows, 128};
          }
        },
        operation);
    parallel_blocks(context_, rows, 1 + task_work / (1 + row_work), [&](Index begin, Index end) {
      dispatch([&](auto isa) { run_rows(isa, operation, begin, end); });
    });
  }

  void solve(const TopicPosterior& problem) override {
    const PackedResponse packed(problem.response, problem.n_topics, problem.n_masks);
    parallel_blocks(context_, problem.counts.rows, 64, [&](Index begin, Index end) {
      dispatch([&](auto isa) { topic_posterior_kernel(isa, problem, packed, begin, end); });
    });
  }

 private:
  MatrixView<const float> padded_rows(Factor<float> factor) {
    const Index width = padded(factor.cols());
    if (!factor.transposed && width == factor.cols()) return factor.stored;
    room_.resize(std::max(std::ssize(room_), factor.rows() * width));
    const auto copy =
        MatrixView{room_.data(), factor.rows(), width}.block(0, 0, factor.rows(), factor.cols());
    if (factor.transposed) {
      as_eigen(copy) = as_eigen(factor.stored).transpose();
    } else {
      as_eigen(copy) = as_eigen(factor.stored);
    }
    return copy;
  }

  const Context& context_;
  std::vector<float> room_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const Context& context) {
  return std::make_unique<CpuBackend>(context);
}

}  // namespace fewsense
