// Telling a model's table from one of snapshots.
#pragma once

#include <span>
#include <vector>

#include "fewsense/sensors.hpp"

namespace fewsense::sensors {

/// The search's work grows with the cube of the number of modes.
constexpr Index most_model_modes = 2000;

/// Of a square table.
std::vector<double> diagonal_of(const Data& table);

/// Whether a sample of a square table's rows are its columns too, as far as printed digits allow,
/// with no gap but in the rows and columns whose diagonal is NaN.
bool is_symmetric(const Data& table, std::span<const double> diagonal, const Context& context);

}  // namespace fewsense::sensors
