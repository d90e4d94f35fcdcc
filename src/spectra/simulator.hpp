#pragma once

#include "core/require.hpp"
#include "design/task.hpp"
#include "kernels/random.hpp"
#include "spectra/count_decoder.hpp"

namespace fewsense::spectra {

/// The design's decoder. `wanted` names its kind for the refusal.
template <class Kind>
const Kind& decoder_as(const Design& design, std::string_view wanted) {
  const auto* const decoder = dynamic_cast<const Kind*>(design.decoder.get());
  require(decoder != nullptr, "this needs ", wanted, ", but the design is a ", design.recipe.task);
  return *decoder;
}

/// How one sample's mean counts vary, before photon noise.
struct Variation {
  /// effects x readings.
  MatrixView<const double> effects;
  /// The relative error of each reading, if any.
  std::span<const double> spreads;
  /// That of a gamma of mean 1; 0 if the brightness does not vary.
  double brightness_shape = 0;
};

/// Replaces one sample's mean counts from light by what the model's instrument might read.
void draw_counts(const CountModel& model, std::span<const double> offsets,
                 const Variation& variation, Random& random, std::span<double> counts);

/// Draws readings of one mixture after another. One thread uses it at a time.
class MixtureSampler {
 public:
  MixtureSampler(const CountModel& model, double brightness_shape);

  /// `counts` holds any light besides that of the amounts, and gets the readings.
  void draw(std::span<const double> amounts, Random& random, std::span<double> counts);

 private:
  const CountModel& model_;
  double brightness_shape_;
  Matrix effects_;
};

/// The user's rows for a design, as `scaled_spectra`.
Matrix scaled_rows(const Instrument& instrument, const Design& design, const Data& rows,
                   Index first_row_number = 0);

/// `Task::simulate`: readings of each class in turn, and of mixtures about the typical amounts.
Trials simulate_classes(const Design& design, Index n_trials, const Context& context);
Trials simulate_mixtures(const Design& design, Index n_trials, const Context& context);

}  // namespace fewsense::spectra
