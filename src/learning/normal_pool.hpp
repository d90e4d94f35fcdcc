#pragma once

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

}  // namespace fewsense
