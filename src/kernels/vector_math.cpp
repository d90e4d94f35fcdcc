#include "kernels/vector_math.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/cpu/dispatch.hpp"
#include "kernels/cpu/vector_math.hpp"

namespace fewsense {
namespace {

template <class T>
T subtract_greatest(std::span<T> values) {
  const T greatest = std::ranges::max(values);
  for (T& value : values) value -= greatest;
  return greatest;
}

template <class T>
T divide_by_sum(std::span<T> values) {
  const T sum = std::reduce(values.begin(), values.end());
  const T inverse = 1 / sum;
  for (T& value : values) value *= inverse;
  return sum;
}

template <class T>
void softmax_each_row(MatrixView<T> scores) {
  for (Index i = 0; i < scores.rows; ++i) subtract_greatest(scores.row(i));
  exp_in_place(std::span(scores.data, scores.rows * scores.cols));
  for (Index i = 0; i < scores.rows; ++i) divide_by_sum(scores.row(i));
}

}  // namespace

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
  const double greatest = subtract_greatest(scores);
  exp_in_place(scores);
  return greatest + std::log(divide_by_sum(scores));
}

void softmax_rows(MatrixView<double> scores) { softmax_each_row(scores); }

void softmax_rows(MatrixView<float> scores) { softmax_each_row(scores); }

}  // namespace fewsense
