#pragma once

#include <span>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// Places given in degrees north and east, as places x 3 kilometres from the centre of a spherical
/// Earth. With these as the sensors' `coordinates`, `min_distance` is the straight line in
/// kilometres, across the poles and the date line too.
Matrix earth_coordinates(std::span<const double> latitudes, std::span<const double> longitudes);

}  // namespace fewsense
