#pragma once

#include "evaluation/outcomes.hpp"

namespace fewsense {

/// The errors of a design that takes times, beside those of its calendar alone and, for a forecast,
/// of persistence. Each run starts cold. Rows without times are decoded alone, and taken to be the
/// design's usual step apart. A row with no later one to be compared with counts for nothing.
Outcomes series_outcomes(const Design& design, const Examples& samples, const Data& readings,
                         const ErrorScale& scale, const Context& context);

}  // namespace fewsense
