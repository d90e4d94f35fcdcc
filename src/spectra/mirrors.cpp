#include "fewsense/mirrors.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/linalg.hpp"
#include "core/record.hpp"
#include "core/require.hpp"
#include "fewsense/spectra.hpp"

namespace fewsense {
namespace {

bool are_finite_numbers(const auto& values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

/// The polynomial in (column - centre) / scale, at each column.
std::vector<double> polynomial_positions(std::span<const double> coefficients, Index n_columns,
                                         double centre, double scale) {
  require_between("the number of columns of mirrors", double(n_columns), 2, 1e6);
  std::vector<double> positions(n_columns);
  for (Index column = 0; column < n_columns; ++column) {
    for (Index power = std::ssize(coefficients) - 1; power >= 0; --power) {
      positions[column] =
          positions[column] * (double(column) - centre) / scale + coefficients[power];
    }
  }
  const auto never = [&](auto order) {
    return std::ranges::adjacent_find(positions, order) == positions.end();
  };
  require(are_finite_numbers(positions) &&
              (never(std::greater_equal<>()) || never(std::less_equal<>())),
          "calibration must rise or fall across all ", n_columns, " columns");
  return positions;
}

/// 1 x bins, for bins that meet half way between their centres.
Matrix widths_along(std::span<const double> centres) {
  const Index last = std::ssize(centres) - 1;
  Matrix widths(1, last + 1);
  for (Index j = 0; j <= last; ++j) {
    const Index before = std::max<Index>(j - 1, 0);
    const Index after = std::min(j + 1, last);
    widths(0, j) = std::abs(centres[after] - centres[before]) / double(after - before);
  }
  return widths;
}

/// What an even spectrum sends through each bin of each mask.
Matrix even_light(const ByteMatrix& masks, const Matrix& widths) {
  Matrix light(masks.view());
  for (Index k = 0; k < light.rows(); ++k) {
    for (Index j = 0; j < light.cols(); ++j) light(k, j) *= widths(0, j);
  }
  return light;
}

void require_mirrors_reach(const ByteMatrix& masks, std::span<const double> axis,
                           std::span<const double> positions) {
  const Matrix widths = widths_along(axis);
  const Matrix reached = resample(widths_along(positions), positions, axis);
  std::set<double> missed;
  for (Index k = 0; k < masks.rows(); ++k) {
    for (Index j = 0; j < masks.cols(); ++j) {
      if (masks(k, j) != 0 && reached(0, j) < widths(0, j) / 4) missed.insert(axis[j]);
    }
  }
  if (missed.empty()) return;
  const auto [low, high] = std::minmax(positions.front(), positions.back());
  refuse("the masks open bins between ", *missed.begin(), " and ", *missed.rbegin(),
         ", but the mirrors cover ", low, " to ", high,
         "; check the calibration, or crop the spectra to that range and design again");
}

/// The light of one mask that is shown but not wanted or wanted but not shown, over that wanted.
double misplaced_share(std::span<const double> wanted, std::span<const double> shown) {
  double misplaced = 0;
  double total = 0;
  for (std::size_t j = 0; j < wanted.size(); ++j) {
    misplaced += std::abs(shown[j] - wanted[j]);
    total += wanted[j];
  }
  return total > 0 ? misplaced / total : 0;
}

void require_spectral_masks(const Design& design) {
  require(design.recipe.task.starts_with("spectrum"),
          "only a design for spectra can be shown on mirrors");
  require(design.measurements.kind == Measurements::Kind::masks,
          "the design reads every bin, so it has no masks to show");
}

double planned_total(const Record& options) {
  const auto total = options.get<double>(options.has("exposure") ? "exposure" : "photons");
  require_between("the design's photons or exposure", total, 1e-15, 1e15);
  return total;
}

void require_steps_fit(const Design& design, double unit_time, const MirrorTiming& timing) {
  const Record options = Record::parse(design.recipe.options);
  double least = 0;
  for (const Record& part : {options, options.at("cascade")}) {
    if (part.has("min_exposure")) least = std::max(least, part.get<double>("min_exposure"));
  }
  // One microsecond stands for an array whose limit is not known.
  require(timing.shortest <= 1 || least * unit_time * (1 + 1e-5) >= double(timing.shortest),
          "a step could be as short as ", least * unit_time, " µs, but the array takes at least ",
          timing.shortest, "; design again with a min_exposure of ",
          double(timing.shortest) / unit_time, " or more");
  const double usual =
      unit_time * design.summary.cascade->mean_cost / design.summary.spectra.mean_steps.value_or(1);
  require(usual <= double(timing.longest), "a usual step would take ", usual,
          " µs, but the array takes at most ", timing.longest, "; shorten the exposure");
}

}  // namespace

std::vector<double> mirror_positions(std::span<const double> coefficients, Index n_columns) {
  require(coefficients.size() >= 2 && are_finite_numbers(coefficients),
          "calibration must have two or more finite coefficients, the constant first");
  return polynomial_positions(coefficients, n_columns, 0, 1);
}

std::vector<double> fit_mirror_positions(const Matrix& pairs, Index n_columns) {
  require(pairs.cols() == 2 && are_finite_numbers(pairs),
          "calibration must have two finite numbers in each row: a column and its position");
  std::set<double> columns;
  for (Index i = 0; i < pairs.rows(); ++i) columns.insert(pairs(i, 0));
  require(columns.size() >= 2, "calibration must have two or more different columns");

  // On columns scaled to [-1, 1], a cubic's normal equations are well conditioned.
  const double centre = (*columns.rbegin() + *columns.begin()) / 2;
  const double scale = *columns.rbegin() - centre;
  const Index n_terms = std::min<Index>(4, std::ssize(columns));
  Matrix gram(n_terms, n_terms);
  Matrix coefficients(n_terms, 1);
  for (Index i = 0; i < pairs.rows(); ++i) {
    const double x = (pairs(i, 0) - centre) / scale;
    for (Index a = 0; a < n_terms; ++a) {
      coefficients(a, 0) += std::pow(x, a) * pairs(i, 1);
      for (Index b = 0; b <= a; ++b) gram(a, b) += std::pow(x, a + b);
    }
  }
  require(cholesky(gram), "calibration's columns are too close together to fit");
  solve_cholesky(gram, coefficients);
  return polynomial_positions({coefficients.begin(), coefficients.end()}, n_columns, centre, scale);
}

MirrorPatterns mirror_patterns(const Design& design, std::span<const double> axis,
                               std::span<const double> positions) {
  require_spectral_masks(design);
  const ByteMatrix& masks = design.measurements.masks;
  require(masks.cols() == std::ssize(axis), "the design has ", masks.cols(),
          " bins, but the axis has ", axis.size());
  require_mirrors_reach(masks, axis, positions);

  const Matrix column_widths = widths_along(positions);
  const Matrix wanted = even_light(masks, widths_along(axis));
  const Matrix on_columns = resample(wanted, axis, positions);
  MirrorPatterns result{.patterns = ByteMatrix(masks.rows(), on_columns.cols())};
  for (Index k = 0; k < masks.rows(); ++k) {
    for (Index column = 0; column < on_columns.cols(); ++column) {
      result.patterns(k, column) = on_columns(k, column) >= column_widths(0, column) / 2 ? 1 : 0;
    }
  }

  const Matrix shown = resample(even_light(result.patterns, column_widths), positions, axis);
  std::pair<double, Index> worst{0, 0};
  for (Index k = 0; k < masks.rows(); ++k) {
    worst = std::max(worst, {misplaced_share(wanted.row(k), shown.row(k)), k});
  }
  const std::string cause =
      concat("the columns of mirrors are too coarse for mask ", worst.second, ", and misplace ",
             std::lround(100 * worst.first),
             "% of what it opens; design again with fewer bins, or one a column");
  require(worst.first <= 0.5, cause);
  if (worst.first > 0.05) result.warnings.push_back(cause);
  return result;
}

std::optional<double> mirror_unit_time(const Design& design, const MirrorTiming& timing) {
  require_spectral_masks(design);
  const Record options = Record::parse(design.recipe.options);
  if (!timing.seconds && !options.has("exposure")) return {};
  const double seconds = timing.seconds.value_or(planned_total(options));
  require(seconds > 0 && seconds <= 1e9, "seconds is ", seconds,
          ", but must be positive and at most 1e9");
  return 1e6 * seconds / planned_total(options);
}

std::vector<std::int64_t> mirror_exposures(const Design& design, const MirrorTiming& timing) {
  const std::optional<double> unit_time = mirror_unit_time(design, timing);
  const Index n_masks = design.measurements.masks.rows();
  require(n_masks <= timing.capacity, "the design has ", n_masks, " masks, but the array holds ",
          timing.capacity, "; design again with ", design.summary.cascade ? "max_masks" : "n_masks",
          " at most that");
  if (!unit_time) return {};
  if (design.summary.cascade) {
    require_steps_fit(design, *unit_time, timing);
    return {};
  }
  const double whole = *unit_time * planned_total(Record::parse(design.recipe.options));
  std::vector<std::int64_t> exposures;
  for (const double share : design.measurements.shares) {
    const std::int64_t time = exposures.emplace_back(std::llround(whole * share));
    require(time >= timing.shortest, "a mask would be shown for ", time,
            " µs, but the array takes at least ", timing.shortest,
            "; lengthen the exposure, or design with min_exposure");
    require(time <= timing.longest, "a mask would be shown for ", time,
            " µs, but the array takes at most ", timing.longest, "; shorten the exposure");
  }
  return exposures;
}

}  // namespace fewsense
