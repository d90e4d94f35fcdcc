#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fewsense/matrix.hpp"
#include "kernels/random.hpp"

namespace fewsense {

/// Standard normal noise for the rows of training batches. Fresh draws would take longer than the
/// rest of a step, so each row gets a random stretch of one long run of them.
class NormalPool {
 public:
  NormalPool(Index width, Random& random) : normals_(n_offsets + width) {
    for (float& normal : normals_) normal = random.normal<float>();
  }

  std::span<const float> row(Random& random) const {
    return std::span(normals_).subspan(random.below(n_offsets), normals_.size() - n_offsets);
  }

 private:
  static constexpr Index n_offsets = 16384;
  std::vector<float> normals_;
};

/// A table's rows in shuffled passes, with fresh Gaussian noise on each column.
class NoisyBatches {
 public:
  /// `deviations` has the noise's standard deviation for each column.
  NoisyBatches(FloatMatrix table, std::span<const double> deviations, Stream stream,
               Index batch_rows = 128);

  Index batch_rows() const { return batch_.rows(); }
  Index width() const { return batch_.cols(); }
  const FloatMatrix& next();
  /// The table's rows that are in the last batch.
  const std::vector<std::int32_t>& rows() const { return rows_; }

 private:
  FloatMatrix table_;
  std::vector<float> deviations_;
  Random random_;
  NormalPool normals_;
  std::vector<Index> order_;
  Index position_ = 0;
  std::vector<std::int32_t> rows_;
  FloatMatrix batch_;
};

}  // namespace fewsense
