#pragma once

#include <span>

#include "fewsense/matrix.hpp"

namespace fewsense {

/// Places given in degrees north and east, as places x 3 kilometres from the centre of a spherical
/// Earth. With these as the sensors' `coordinates`, `min_distance` is the straight line in
/// kilometres, across the poles and the date line too.
Matrix earth_coordinates(std::span<const double> latitudes, std::span<const double> longitudes);

/// The area of each cell of a grid, regular or curved, as a share of the Earth's surface. Both
/// matrices are the cells' centres in degrees. A cell beside one with no place gets the mean area.
Matrix cell_areas(const Matrix& latitudes, const Matrix& longitudes);

}  // namespace fewsense
