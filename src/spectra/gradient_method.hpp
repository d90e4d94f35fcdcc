#pragma once

#include "fewsense/spectra.hpp"

namespace fewsense::spectra {

/// The recipe of Wang et al. (2013): masks are sigmoids of random logits, which take 1,000 steps up
/// the gradient of the information about the class, and are then cut at one half. `light` is
/// classes x bins, with the background. The shares are equal.
Measurements ascend_information(const Matrix& light, const SpectrumOptions& options,
                                const Context& context);

}  // namespace fewsense::spectra
