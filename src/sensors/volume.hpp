#pragma once

#include <vector>

#include "sensors/search.hpp"

namespace fewsense::sensors {

/// The volume that the chosen columns of some modes (modes x columns) span. Until they span every
/// mode, the greatest gain is the next pivot of a QR factorisation; from then on, it is the column
/// that most raises the determinant of their Gram matrix.
class Volume final : public Objective {
 public:
  Volume(const Matrix& modes, const Rules& rules, const Context& context);
  void add(Index device) override;
  std::vector<double> gains(std::span<const Index> devices) override;

 private:
  void add_column(Index column);
  void start_oversampling();
  /// Lowers each column's score by the square of its product with a vector.
  void deflate(const Matrix& vector);

  const Matrix& modes_;
  const Rules& rules_;
  const Context& context_;
  /// Each column's squared distance from the span, and later its leverage.
  std::vector<double> scores_;
  std::vector<Index> chosen_;
  /// An orthonormal basis of the span in its first `rank_` rows, and later the Gram matrix's
  /// inverse.
  Matrix basis_;
  Index rank_ = 0;
};

}  // namespace fewsense::sensors
