#include "kernels/vector_math.hpp"

#include "kernels/cpu/dispatch.hpp"
#include "kernels/cpu/vector_math.hpp"

namespace fewsense {
void exp_in_place(std::span<double> values) {
  dispatch([&](auto isa) { exp_kernel(isa, values.data(), std::ssize(values)); });
}

void exp_in_place(std::span<float> values) {
  dispatch([&](auto isa) { exp_kernel(isa, values.data(), std::ssize(values)); });
}

void log_in_place(std::span<double> values) {
  dispatch([&](auto isa) { log_kernel(isa, values.data(), std::ssize(values)); });
}

void log_in_place(std::span<float> values) {
  dispatch([&](auto isa) { log_kernel(isa, values.data(), std::ssize(values)); });
}

double softmax(std::span<double> scores) {
  const MatrixView<double> row{scores.data(), 1, std::ssize(scores)};
  return dispatch([&](auto isa) { return softmax_kernel(isa, row); });
}

void softmax_rows(MatrixView<double> scores) {
  dispatch([&](auto isa) { softmax_kernel(isa, scores); });
}

void softmax_rows(MatrixView<float> scores) {
  dispatch([&](auto isa) { softmax_kernel(isa, scores); });
}

}  // namespace fewsense
