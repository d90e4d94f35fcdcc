#pragma once

#include <vector>

#include "kernels/random.hpp"
#include "learning/centred.hpp"

namespace fewsense::projections {

/// How the columns are scaled before their modes are found: all alike; each to unit variance; or
/// so, and then by how much each alone tells of the class, which quiets the many that tell nothing.
enum class Scaling : std::uint8_t { shared, standard, by_relevance };

/// The share of each column's variance that lies between the classes, less what chance would put
/// there. Only the first 32 classes count.
std::vector<double> class_relevance(const CentredData& data, const Examples& examples,
                                    const Context& context);

/// The training rows along their leading modes, where projections are designed: no column that
/// lies outside them tells anything, so nothing need be columns x columns.
struct Space {
  /// Scaled to a mean variance of 1, in one of those ways.
  CentredData data;
  /// The root mean square of the columns' standard deviations, in the data's units.
  double unit = 1;
  /// modes x columns, with orthonormal rows.
  Matrix modes;
  /// rows x modes.
  Matrix scores;
  /// Of the scores.
  Matrix covariance;
  /// Of each reading. It is never quite zero, so that no design leans on rounding error.
  double noise_variance = 0;
};

/// Up to `most_modes`, but at least `least_modes`: random directions follow if the data has fewer.
Space find_space(const Examples& examples, Index least_modes, Index most_modes, double noise,
                 Scaling scaling, const Context& context);

/// count x length, orthonormal.
Matrix random_projections(Index count, Index length, Stream stream);

}  // namespace fewsense::projections
