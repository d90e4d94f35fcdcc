#pragma once

#include <span>

#include "fewsense/matrix.hpp"

namespace fewsense::spectra {

/// A multiple of every vector width, to which the masks are padded.
constexpr Index masks_at_once = 64;

/// The references that a choice of mask weighs, with each class's together.
struct Contenders {
  /// references x masks, of which `masks_at_once` are read.
  MatrixView<const float> rates;
  std::span<const int> labels;
  std::span<const double> amounts;
  /// One for each class. Those below `negligible` are left out.
  std::span<const double> class_weights;
  double negligible;
  /// Added to every rate; positive.
  float dark;
};

/// Adds to each of `masks_at_once` values the rate of information about the class in a short
/// exposure: Σ_c p_c λ_c log(λ_c / Σ_d p_d λ_d), where λ_c is class c's expected count rate.
template <class Isa>
void add_information_rates(Isa isa, const Contenders& contenders, float* information);

}  // namespace fewsense::spectra
