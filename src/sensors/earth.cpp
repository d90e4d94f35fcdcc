#include "fewsense/earth.hpp"

#include <algorithm>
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

// A cell covers cos(latitude) times the determinant of its steps in latitude and longitude.
Matrix cell_areas(const Matrix& latitudes, const Matrix& longitudes) {
  constexpr double degree = std::numbers::pi / 180;
  const Index n_rows = latitudes.rows();
  const Index n_cols = latitudes.cols();
  require(n_rows > 1 && n_cols > 1 && longitudes.rows() == n_rows && longitudes.cols() == n_cols,
          "the latitudes and longitudes must lie on one grid of at least 2 x 2");
  Matrix areas(n_rows, n_cols);
  double total = 0;
  Index n_known = 0;
  for (Index i = 0; i < n_rows; ++i) {
    for (Index j = 0; j < n_cols; ++j) {
      const auto step = [&](const Matrix& angles, Index down, Index across) {
        const auto to = [&](Index sign) {
          const double other = angles(std::clamp<Index>(i + sign * down, 0, n_rows - 1),
                                      std::clamp<Index>(j + sign * across, 0, n_cols - 1));
          return std::remainder(other - angles(i, j), 360);
        };
        const bool at_edge = down > 0 ? i == 0 || i == n_rows - 1 : j == 0 || j == n_cols - 1;
        return (to(1) - to(-1)) * degree / (at_edge ? 1 : 2);
      };
      const double sides = step(latitudes, 1, 0) * step(longitudes, 0, 1) -
                           step(latitudes, 0, 1) * step(longitudes, 1, 0);
      areas(i, j) = std::abs(std::cos(latitudes(i, j) * degree) * sides) / (4 * std::numbers::pi);
      if (std::isnan(areas(i, j))) continue;
      total += areas(i, j);
      ++n_known;
    }
  }
  const double mean = n_known > 0 ? total / double(n_known) : 1 / double(areas.size());
  std::ranges::replace_if(areas, [](double area) { return std::isnan(area); }, mean);
  return areas;
}

}  // namespace fewsense
