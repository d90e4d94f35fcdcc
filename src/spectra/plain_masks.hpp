#pragma once

#include <optional>

#include "fewsense/spectra.hpp"

namespace fewsense::spectra {

/// Checks the options, and returns the measurements if they need no designing: the user's own
/// masks, random masks, or the ideal spectrometer.
std::optional<Measurements> plain_masks(const SpectrumOptions& options, Index n_bins,
                                        const Context& context);

Measurements with_equal_shares(ByteMatrix masks);

}  // namespace fewsense::spectra
