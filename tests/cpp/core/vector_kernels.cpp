// Each instruction set's loops against plain ones, at every width up to a few whole strips.

#include <gtest/gtest.h>

#include <cmath>

#include "kernels/cpu/vector_math.hpp"
#include "kernels/cpu/weighted_rows.hpp"
#include "kernels/random.hpp"

namespace fewsense {
namespace {

/// Calls check(isa, width) for each instruction set that this processor has.
void on_each_isa_and_width(auto check) {
  for (Index width = 1; width <= 130; ++width) {
    SCOPED_TRACE(width);
    check(Baseline{}, width);
#ifdef __x86_64__
    if (instruction_set() >= InstructionSet::avx2) check(Avx2{}, width);
    if (instruction_set() >= InstructionSet::avx512) check(Avx512{}, width);
#endif
  }
}

/// Small whole numbers, whose sums of products are exact in any order.
template <class T>
BasicMatrix<T> whole_numbers(Index rows, Index cols) {
  Random random(Stream(rows * 1000 + cols, "vector kernels"));
  BasicMatrix<T> matrix(rows, cols);
  for (T& cell : matrix) cell = T(random.below(19)) - 9;
  return matrix;
}

/// More rows than a band, out of order and with repeats.
Nonzeros scattered_weights(Index count, Index n_rows) {
  Nonzeros weights;
  for (Index k = 0; k < count; ++k) {
    weights.columns.push_back(std::int32_t(k * k % n_rows));
    weights.values.push_back(double(k % 7 - 3));
  }
  return weights;
}

// The last column of each table must stay as it was.
template <class T, class Sum>
void check_weighted_rows(auto isa, Index width) {
  const auto matrix = whole_numbers<T>(70, width + 1);
  for (const Index count : {0, 1, 32, 70}) {
    const Nonzeros weights = scattered_weights(count, matrix.rows());
    for (const bool in_turn : {true, false}) {
      auto found = whole_numbers<Sum>(1, width + 1);
      auto expected = found;
      for (Index k = 0; k < count; ++k) {
        for (Index j = 0; j < width; ++j) {
          expected(0, j) += Sum(weights.values[k] * matrix(in_turn ? k : weights.columns[k], j));
        }
      }
      weighted_rows_kernel(isa, in_turn ? nullptr : weights.columns.data(), weights.values,
                           matrix.view().block(0, 0, matrix.rows(), width), found.data());
      EXPECT_EQ(found, expected);
    }
  }
}

TEST(VectorKernels, WeightedRowsMatchLoops) {
  on_each_isa_and_width([](auto isa, Index width) {
    check_weighted_rows<float, float>(isa, width);
    check_weighted_rows<float, double>(isa, width);
    check_weighted_rows<double, double>(isa, width);
  });
}

template <class T>
void check_spread_row(auto isa, Index width) {
  const auto row = whole_numbers<T>(1, width);
  auto found = whole_numbers<T>(9, width + 1);
  auto expected = found;
  const Nonzeros weights = scattered_weights(12, found.rows());
  for (std::size_t k = 0; k < weights.values.size(); ++k) {
    for (Index j = 0; j < width; ++j) {
      expected(weights.columns[k], j) += T(weights.values[k]) * row(0, j);
    }
  }
  spread_row_kernel(isa, weights.columns.data(), weights.values, row.data(),
                    found.view().block(0, 0, found.rows(), width));
  EXPECT_EQ(found, expected);
}

TEST(VectorKernels, SpreadRowsMatchLoops) {
  on_each_isa_and_width([](auto isa, Index width) {
    check_spread_row<float>(isa, width);
    check_spread_row<double>(isa, width);
  });
}

// Row j has a score in column j whose exponential would overflow. In the last row, none leads.
template <class T>
void check_softmax(auto isa, Index width, double tolerance) {
  const auto scores = whole_numbers<T>(width + 1, width);
  auto found = scores;
  for (Index j = 0; j < width; ++j) found(j, j) = 2000;
  const T log_sum = softmax_kernel(isa, found.view());

  double sum = 0;
  for (const double score : scores.row(width)) sum += std::exp(score);
  double error = std::abs(log_sum - std::log(sum)) / 10;
  for (Index j = 0; j < width; ++j) {
    error += std::abs(found(width, j) - std::exp(double(scores(width, j))) / sum);
    for (Index i = 0; i < width; ++i) error += std::abs(found(i, j) - double(i == j));
  }
  EXPECT_LT(error, tolerance);
}

TEST(VectorKernels, SoftmaxMatchesItsDefinition) {
  on_each_isa_and_width([](auto isa, Index width) {
    check_softmax<float>(isa, width, 2e-6);
    check_softmax<double>(isa, width, 1e-14);
  });
}

}  // namespace
}  // namespace fewsense
