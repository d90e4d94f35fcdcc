#pragma once

#include "cascade/spectra_stepper.hpp"

namespace fewsense::spectra {

struct Bank {
  Measurements masks;
  /// The most that any of the last trial runs cost.
  double greatest_cost = 0;
};

/// Designs the masks from which a run chooses, and fills the plan's rates and emphasis. Trial runs
/// meet the beliefs that real ones will; each round adds the best mask for some of those beliefs,
/// and drops the masks that are seldom chosen. `light` is the references' and then the strangers'.
Bank design_bank(const Matrix& light, std::optional<Index> max_masks, AdaptivePlan& plan,
                 const Context& context);

}  // namespace fewsense::spectra
