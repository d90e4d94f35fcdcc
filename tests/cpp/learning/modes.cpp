#include "learning/modes.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "core/linalg.hpp"
#include "fewsense/error.hpp"

namespace fewsense {
namespace {

/// Row m is the cosine of frequency m + 1: they are orthonormal, and each has mean zero.
Matrix cosine_rows(Index count, Index length) {
  Matrix rows(count, length);
  for (Index m = 0; m < count; ++m) {
    for (Index i = 0; i < length; ++i) {
      const double angle = std::numbers::pi * double(m + 1) * (double(i) + 0.5) / double(length);
      rows(m, i) = std::sqrt(2 / double(length)) * std::cos(angle);
    }
  }
  return rows;
}

/// 300 plus a table whose singular values are 1, 0.8, 0.64, ...
Matrix table_of_cosines(Index rows, Index cols, Index rank) {
  Matrix left = cosine_rows(rank, rows);
  for (Index m = 0; m < rank; ++m) {
    for (double& value : left.row(m)) value *= std::pow(0.8, m);
  }
  Matrix table(rows, cols, 300);
  multiply(transpose(left), cosine_rows(rank, cols), table, 1.0, 1.0);
  return table;
}

TEST(Modes, MatchAKnownDecompositionWhenWideTallOrIterated) {
  for (const auto& [rows, cols] : {std::pair(50, 700), {700, 50}, {1150, 1200}}) {
    const Matrix table = table_of_cosines(rows, cols, 40);
    const Modes modes = leading_modes(CentredData(table, {}), 8, {});
    const Matrix overlap = product({}, modes.directions, transpose(cosine_rows(8, cols)));
    for (Index m = 0; m < 8; ++m) {
      EXPECT_NEAR(modes.singular_values[m], std::pow(0.8, m), 1e-5) << rows;
      EXPECT_NEAR(std::abs(overlap(m, m)), 1, 1e-5) << rows;
    }
  }
}

TEST(Modes, StopAtTheRank) {
  const Matrix table = table_of_cosines(30, 60, 3);
  EXPECT_EQ(leading_modes(CentredData(table, {}), 10, {}).directions.rows(), 3);
  const Matrix constant(30, 60, 0.1);
  EXPECT_EQ(leading_modes(CentredData(constant, {}), 10, {}).directions.rows(), 0);
}

TEST(CentredData, SparseAndDenseAgree) {
  const Matrix dense{{0, 2, 0}, {1, 0, 0}, {4, 3, 0}, {0, 0, 5}};
  const std::vector<double> values{2, 1, 4, 3, 5};
  const std::vector<std::int32_t> columns{1, 0, 0, 1, 2};
  const std::vector<std::int32_t> starts{0, 1, 2, 4, 5};
  const Matrix on_rows{{1, 2, 3, 4}, {1, -1, 0, 2}};
  const Matrix on_columns{{1, 2, 3}};
  for (const Data& data : {Data(dense), Data::sparse(values.data(), columns, starts, 3)}) {
    CentredData centred(data, {});
    centred.set_scale({2, 1, 1});
    EXPECT_NEAR(centred.variance()[0], 2.6875, 1e-12);
    // The first column reads -2.5, -0.5, 5.5, -2.5.
    const Matrix sums = centred.combine_rows(on_rows, {}, 1);
    EXPECT_NEAR(sums(0, 0), 3, 1e-12);
    EXPECT_NEAR(sums(1, 0), 18.5, 1e-12);
    EXPECT_NEAR(centred.combine_columns(on_columns, {})(0, 0), -2.5 + 1.5 - 3.75, 1e-12);
  }
}

TEST(CentredData, RefusesInfinity) {
  const Matrix table{{1, 2}, {3, INFINITY}};
  EXPECT_THROW(CentredData(table, {}), InvalidInput);
}

TEST(Modes, FillMissingCellsFromTheRestOfTheRow) {
  const Matrix table = table_of_cosines(60, 80, 3);
  Matrix gappy = table;
  for (Index i = 0; i < gappy.size(); i += 7) gappy.data()[i] = NAN;
  CentredData data(gappy, {});
  fill_missing_cells(data, false, {});
  const std::vector<Index> first{0};
  const Matrix filled = data.read_columns(first, {});
  for (Index i = 0; i < 60; i += 7) EXPECT_NEAR(filled(i, 0) + data.mean()[0], table(i, 0), 0.004);
}

}  // namespace
}  // namespace fewsense
