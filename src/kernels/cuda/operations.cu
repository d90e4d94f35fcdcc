#include "kernels/cuda/launch.hpp"

namespace fewsense {
namespace {

template <class Op>
__global__ void run_cells(const Op op, Index n_cells) {
  const Index cell = Index(blockIdx.x) * blockDim.x + threadIdx.x;
  if (cell >= n_cells) return;
  if constexpr (HasLanes<Op>) {
    // Dividing in 64 bits costs more than most formulas do.
    const Index row = n_cells >> 32 == 0 ? unsigned(cell) / unsigned(op.cols) : cell / op.cols;
    op.template lanes<float>(row, cell - row * op.cols);
  } else {
    op.template row<float>(cell);
  }
}

template <class Op>
void launch_cells(const Op& op, cudaStream_t stream) {
  Index n_cells = op.rows;
  if constexpr (HasLanes<Op>) n_cells *= op.cols;
  if (n_cells == 0) return;
  // Small blocks spread a small grid over more of the multiprocessors.
  const unsigned threads = n_cells < 16384 ? 32 : 256;
  run_cells<<<unsigned((n_cells + threads - 1) / threads), threads, 0, stream>>>(op, n_cells);
}

}  // namespace

void launch_operation(const Operation& operation, cudaStream_t stream) {
  std::visit([stream](const auto& op) { launch_cells(op, stream); }, operation);
}

}  // namespace fewsense
