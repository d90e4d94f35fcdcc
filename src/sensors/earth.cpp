#include "fewsense/earth.hpp"

#include <cmath>
#include <numbers>

#include "core/require.hpp"

namespace fewsense {

Matrix earth_coordinates(std::span<const double> latitudes, std::span<const double> longitudes) {
  constexpr double mean_radius = 6371;
  constexpr double degree = std::numbers::pi / 180;
  require(latitudes.size() == longitudes.size(), "there are ", latitudes.size(), " latitudes, but ",
          longitudes.size(), " longitudes");
  Matrix places(std::ssize(latitudes), 3);
  for (Index i = 0; i < places.rows(); ++i) {
    require_between("a latitude", latitudes[i], -90, 90);
    require_between("a longitude", longitudes[i], -720, 720);
    const double from_axis = mean_radius * std::cos(latitudes[i] * degree);
    places(i, 0) = from_axis * std::cos(longitudes[i] * degree);
    places(i, 1) = from_axis * std::sin(longitudes[i] * degree);
    places(i, 2) = mean_radius * std::sin(latitudes[i] * degree);
  }
  return places;
}

}  // namespace fewsense
