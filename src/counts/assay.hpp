// The rows as another assay might give them: at another depth, and with other efficiencies.
#pragma once

#include "counts/count_table.hpp"
#include "kernels/random.hpp"

namespace fewsense::counts {

/// Depths, against the examples', for a decoder to hold at. `shallow_share` of them are shallower
/// than it can learn from.
std::vector<double> varied_depths(Index count, Stream stream, double shallow_share = 0);

/// Copy i is of row i, the rows repeating in turn. Each of its counts is multiplied by `depths[i]`,
/// and by a log-normal factor of its column's spread if there are any, and then thinned to a whole
/// number.
CountTable assayed_rows(const Data& rows, std::span<const double> depths,
                        std::span<const double> spreads, Stream stream);

/// What masks are refined on: the rows themselves or, if their columns have spreads, copies.
class SpreadRows {
 public:
  SpreadRows(const Data& rows, std::span<const double> spreads, std::uint64_t seed);
  Data rows() const { return copies_.n_rows() > 0 ? copies_.view() : rows_; }

 private:
  Data rows_;
  CountTable copies_;
};

/// The readings of such copies through masks.
class Assay {
 public:
  Assay(const Data& rows, const ByteMatrix& masks, std::span<const double> spreads);

  /// depths x masks.
  FloatMatrix read(std::span<const double> depths, Stream stream, const Context& context) const;
  /// The most copies that are worth the time that they take.
  Index affordable_copies() const;

 private:
  ColumnSubset used_;
  /// used columns x masks.
  FloatMatrix weights_;
  std::vector<double> spreads_;
};

}  // namespace fewsense::counts
