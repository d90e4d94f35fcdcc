#pragma once

#include "core/require.hpp"
#include "design/task.hpp"
#include "kernels/random.hpp"

namespace fewsense::spectra {

/// The design's decoder. `wanted` names its kind for the refusal.
template <class Kind>
const Kind& decoder_as(const Design& design, std::string_view wanted) {
  const auto* const decoder = dynamic_cast<const Kind*>(design.decoder.get());
  require(decoder != nullptr, "this needs ", wanted, ", but the design is a ", design.recipe.task);
  return *decoder;
}

/// One sample's counts, at a random brightness of this gamma shape. They may replace `light`.
void draw_counts(std::span<const double> light, std::span<const double> dark, double shape,
                 Random& random, std::span<double> counts);

/// `Task::simulate`: readings of each class in turn, and of mixtures about the typical amounts.
Trials simulate_classes(const Design& design, Index n_trials, const Context& context);
Trials simulate_mixtures(const Design& design, Index n_trials, const Context& context);

}  // namespace fewsense::spectra
