#include "fewsense/data.hpp"

#include <gtest/gtest.h>

#include "core/examples.hpp"
#include "fewsense/error.hpp"

namespace fewsense {
namespace {

/// One table, stored in each way that `Data` can read.
class DataViews : public testing::Test {
 protected:
  Data sparse() const {
    return Data::sparse(nonzeros_.data(), std::span<const std::int32_t>(columns_),
                        std::span<const std::int64_t>(row_starts_), 4);
  }
  std::vector<Data> all() const {
    return {table_, Data::dense(by_column_.data(), 3, 4, 1, 3),
            Data::dense(&reversed_.back(), 3, 4, -4, -1), sparse()};
  }

  const Matrix table_{{1, 0, 2, 0}, {0, 0, 0, 0}, {0, 3, 4, 5}};
  const FloatMatrix by_column_{table_.transposed().view()};
  const std::vector<std::int16_t> reversed_{5, 4, 3, 0, 0, 0, 0, 0, 0, 2, 0, 1};
  const std::vector<std::uint8_t> nonzeros_{1, 2, 3, 4, 5};
  std::vector<std::int32_t> columns_{0, 2, 1, 2, 3};
  std::vector<std::int64_t> row_starts_{0, 2, 2, 5};
};

TEST(Matrices, RaggedLiteralsAreRefused) {
  EXPECT_THROW((Matrix{{1, 2}, {3}}), InvalidInput);
  EXPECT_THROW((Matrix{{1}, {2, 3}}), InvalidInput);
}

TEST_F(DataViews, GiveTheSameCells) {
  for (const Data& data : all()) {
    EXPECT_EQ(read_all(data), table_);
    EXPECT_EQ(read_columns(data, std::vector<Index>{3, 0, 3}, {}),
              (Matrix{{0, 1, 0}, {0, 0, 0}, {5, 0, 5}}));
    FloatMatrix block(2, 2, 9);
    data.read_block(1, 1, block.view(), std::vector{1.0, 2.0});
    EXPECT_EQ(block, (FloatMatrix{{-1, -2}, {2, 2}}));
    Nonzeros cells{{9}, {9}};
    data.read_nonzeros(2, cells);
    EXPECT_EQ(cells.columns, (std::vector{1, 2, 3}));
    EXPECT_EQ(cells.values, (std::vector{3.0, 4.0, 5.0}));
  }
}

TEST_F(DataViews, SelectionsCompose) {
  for (const Data& data : all()) {
    const Data twice =
        data.select_rows(std::vector<Index>{2, 1, 0}).select_rows(std::vector<Index>{2, 0, 0});
    EXPECT_EQ(read_all(twice), (Matrix{{1, 0, 2, 0}, {0, 3, 4, 5}, {0, 3, 4, 5}}));
    EXPECT_EQ(twice.in_place<double>().data, nullptr);
  }
  EXPECT_EQ(Data(table_).in_place<double>().data, table_.data());
}

TEST_F(DataViews, DamagedSparseIndicesAreRefused) {
  for (const std::int32_t column : {-1, 0, 4}) {
    columns_[1] = column;
    EXPECT_THROW(sparse(), InvalidInput) << column;
  }
  columns_[1] = 2;
  for (const std::int64_t start : {-1, 3, 99}) {
    row_starts_[1] = start;
    EXPECT_THROW(sparse(), InvalidInput) << start;
  }
}

TEST(DataOffsets, AreSubtractedBeforeRounding) {
  const Matrix large{{1e12 + 0.25}};
  FloatMatrix out(1, 1);
  Data(large).read_block(0, 0, out.view(), std::vector{1e12});
  EXPECT_EQ(out(0, 0), 0.25F);
}

}  // namespace
}  // namespace fewsense
