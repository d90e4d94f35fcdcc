#pragma once

#include <vector>

#include "fewsense/spectra.hpp"

namespace fewsense::spectra {

/// Groups of neighbouring bins that a mask opens together. Excluded and unlit bins are in none.
struct Bands {
  /// bands x components: the light in each.
  Matrix light;
  /// Each bin's band, or -1.
  std::vector<Index> band_of_bin;
};

/// Merges the neighbours of most similar make-up until at most `most` bands remain, so that a
/// search costs the same at any resolution. `light` is components x bins.
Bands merge_into_bands(const Matrix& light, const Instrument& instrument, Index most);

/// Masks over bands as masks over bins.
ByteMatrix spread_over_bins(const Bands& bands, const ByteMatrix& masks);

}  // namespace fewsense::spectra
