#pragma once

#include <span>

#include "fewsense/matrix.hpp"

namespace fewsense::spectra {

/// Decoding costs the cube of their number.
constexpr Index max_effects = 40;

/// References are scored this many at a time: a multiple of every vector's width.
constexpr Index references_at_once = 8;

/// Counts of mean g (light + Σ z_e effect_e) + dark, with g gamma and each z normal.
struct EffectTerms {
  /// (blocks · readings · (1 + n_effects)) x `references_at_once`: the light, then each effect.
  MatrixView<const double> table;
  Index n_references;
  Index n_effects;
  std::span<const double> dark;
  double shape;
  double rate;
  /// The standard deviation of each z.
  double scale;
};

/// For each reference, padded to whole blocks.
struct EffectScores {
  /// The log evidence, without the gamma's normaliser, over the saturated model's likelihood.
  double* evidence;
  /// The deviance at the likeliest g and z, with the squares of z.
  double* misfits;
  double* brightness;
};

/// By Laplace's method in z and log g. Each count's log likelihood has its weight, which is 0 for
/// one that is NaN.
template <class Isa>
void score_with_effects(Isa isa, const EffectTerms& terms, std::span<const double> counts,
                        std::span<const double> weights, const EffectScores& scores);

}  // namespace fewsense::spectra
