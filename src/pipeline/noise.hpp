#pragma once

#include <optional>

#include "learning/network.hpp"

namespace fewsense {

/// How the size of a decoder's errors depends on its inputs, as `Values::noise`; nothing if no
/// input clearly bears on it. All three tables have the same held-out rows: the models' inputs, and
/// for each output, or once for all, the answer and the squared error. The factors average 1 there.
std::optional<Network> fit_noise(const Matrix& inputs, const Matrix& answers,
                                 const Matrix& squared_errors);

}  // namespace fewsense
