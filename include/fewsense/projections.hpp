#pragma once

// Real-weighted sums of the columns, each read with independent Gaussian noise.

#include <cstdint>
#include <map>
#include <optional>

#include "fewsense/design.hpp"

namespace fewsense {

enum class ProjectionMethod : std::uint8_t {
  /// Projections trained together with their decoder, unless plainer ones do better on held-out
  /// rows.
  automatic,
  /// Ascent on the information of a fitted Gaussian mixture (Carson et al. and Chen et al. 2012).
  gradient,
  random,
  /// The leading principal components.
  principal,
  /// Fisher's directions, then principal components once those run out. It needs labels.
  discriminant,
};

struct ProjectionOptions {
  /// Empty reads every column.
  std::optional<Index> n_projections;
  ProjectionMethod method = ProjectionMethod::automatic;
  /// The standard deviation that the instrument adds to each reading, in the data's units. Designed
  /// projections are orthonormal, so it is also the noise of reading one column.
  double noise = 0;
  /// projections x columns that the user already has. Only their decoder is then designed.
  Matrix projections;
  bool time_ordered = false;
  /// Treat the classes as equally likely, whatever their shares of the rows.
  bool balanced = false;
  /// How much each class counts, by name; 1 for the rest. It multiplies the class's probability.
  std::map<std::string, double> class_weight;
  /// The most bytes that the decoder's constant tables may take in its C export. Its models are
  /// made smaller or simpler to fit.
  std::optional<Index> max_decoder_bytes;
};

/// The task "projection_classifier". A gain is the nats that a reading adds to
/// those before it, if the classes were Gaussian with one covariance.
Design design_projection_classifier(const Examples& examples, const ProjectionOptions& options,
                                    const Context& context = {});

/// The task "projection_reconstructor", whose standard deviations come from held-out rows.
/// A gain is the share of the variance that a reading adds to a linear decoder.
Design design_projection_reconstructor(const Examples& examples, const ProjectionOptions& options,
                                       const Context& context = {});

}  // namespace fewsense
