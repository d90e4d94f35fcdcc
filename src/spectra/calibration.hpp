#pragma once

// Refitting a decoder to what the real instrument counts from known samples.

#include "design/task.hpp"
#include "spectra/posterior.hpp"

namespace fewsense::spectra {

/// Whether enough standards may replace a class's references by their own mean and scatter.
enum class References : std::uint8_t { replaceable, kept };

/// The model of the instrument that read the standards, whose rows are readings.
ClassModel calibrated_classes(const PosteriorDecoder& decoder, const Examples& standards,
                              References references = References::replaceable);

/// `Task::refit`.
Design recalibrate_classifier(const Design& planned, const Examples& standards,
                              const Context& context);
Design recalibrate_unmixer(const Design& planned, const Examples& standards,
                           const Context& context);

}  // namespace fewsense::spectra
