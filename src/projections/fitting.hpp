#pragma once

#include <vector>

#include "fewsense/projections.hpp"
#include "pipeline/pipeline.hpp"
#include "projections/space.hpp"
#include "projections/training.hpp"

namespace fewsense::projections {

enum class Start : std::uint8_t { principal, discriminant, contrast };

/// Where the projections start, unless the method fixes that, and how they and their decoder are
/// trained.
struct Candidate {
  Start start = Start::principal;
  TrainingPlan plan;
  Scaling scaling = Scaling::shared;
};

/// What the options leave to be chosen on held-out rows. The first serves if there are none.
std::vector<Candidate> candidates_for(const ProjectionOptions& options, bool classifies);

struct Fitted {
  /// projections x columns.
  Matrix projections;
  /// With no guards or deviations yet. A classifier's scores hold the training rows' log priors.
  Stages stages;
};

/// Fits candidates to one set of rows, doing once what they share.
class Fitter {
 public:
  /// The examples have labels if they are to be classified. All arguments must outlive this.
  /// Without `for_networks`, it fits only linear decoders, which need fewer modes.
  Fitter(const Examples& examples, const ProjectionOptions& options, Scaling scaling,
         bool for_networks, Index room, const Context& context);

  /// It may be called from several threads at once.
  Fitted fit(const Candidate& candidate, Index n_steps) const;
  const Space& space() const { return space_; }
  /// The training rows' readings less their centre, in the space's unit.
  Matrix readings_of(Matrix projections) const;

 private:
  /// What a signal's network needs for each mode beside its own layers. They may take half its
  /// room.
  Index mode_bytes() const;
  Index most_modes(const ProjectionOptions& options, bool for_networks) const;
  Matrix start_of(const Candidate& candidate) const;
  Matrix most_informative() const;
  Fitted assembled(Trained trained, Matrix whitening, Matrix projections) const;

  const Examples& examples_;
  const Context& context_;
  Index n_classes_;
  Index count_;
  Index room_;
  /// Random or given projections, which need not lie among the modes, and their readings.
  Matrix outside_;
  Space space_;
  Matrix outside_readings_;
  /// Its inputs are those readings, if there are any, and otherwise the space's scores.
  TrainingSet set_;
  /// For the method `gradient`, its result: projections x modes.
  Matrix informative_;
};

}  // namespace fewsense::projections
