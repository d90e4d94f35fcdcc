#pragma once

#include "fewsense/matrix.hpp"

namespace fewsense::sensors {

/// Rows are scored in blocks of this many, which any vector width divides.
constexpr Index mixture_block = 128;

/// One cluster's density in a block of rows, with one more column. Each array is a block long.
struct ClusterTerm {
  /// The column's cells, and what the cluster expects of them given the other columns.
  const float* cells;
  const float* expected;
  /// 1 + the other columns' squared Mahalanobis distance / degrees of freedom.
  const float* spread;
  /// The log of the factor that each row's densities share.
  const float* offset;
  /// 1 where the row is of the cluster's class, else 0.
  const float* own;
  float curvature;
  float log_scale;
  float power;
};

/// With d = exp(log_scale + offset) (spread + curvature (cells - expected)²)^-power, adds d to
/// `total` and own * d to `own_total`.
template <class Isa>
void add_cluster_density(Isa isa, const ClusterTerm& term, float* total, float* own_total);

}  // namespace fewsense::sensors
