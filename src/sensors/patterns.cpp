#include "sensors/patterns.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "learning/sampling.hpp"
#include "sensors/gaussian.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {
namespace {

constexpr Index most_pattern_rows = 3000;
constexpr Index n_bins = 12;
// In standard deviations. One wild cell must not make a pattern.
constexpr float clip = 3;

// A grid has 8 levels in each of two columns, or 4 in each of three.
constexpr Index n_grid_cells = 64;

/// A step function of one column, the product of two, or a value for each cell of their grid.
struct Term {
  std::vector<Index> columns;
  bool is_product = false;
  double gain = 0;
};

/// What a linear design leaves of the targets, in a sample of the pool's rows.
class Residuals {
 public:
  Residuals(const Pool& pool, const Devices& design) {
    const std::vector<Index> rows =
        sample_rows(index_range(pool.cells.rows()), {}, most_pattern_rows,
                    Stream(pool.problem.context.seed, "patterns"));
    const Eigen::ArrayXd scale = (as_vector(pool.variance).array() + 1e-100).rsqrt();
    cells_ = FloatMatrix(std::ssize(rows), pool.n_columns());
    for (Index i = 0; i < cells_.rows(); ++i) {
      as_vector(cells_.row(i)) =
          (as_vector(pool.cells.row(rows[i])).array() * scale).cast<float>().max(-clip).min(clip);
    }
    Matrix left = take_rows(pool.targets, rows);
    total_ = as_eigen(left).squaredNorm() + 1e-100;
    // Only so many sensors are taken out as leave the residuals some freedom.
    std::vector<Index> columns = pool.columns_of(design);
    columns.resize(std::min(columns.size(), rows.size() / 4));
    Matrix basis(std::ssize(columns) + 1, cells_.rows(), 1);
    as_eigen(basis).topRows(std::ssize(columns)) = as_eigen(pool.cells)(rows, columns).transpose();
    orthonormalise_rows(basis);
    multiply(transpose(basis), product({.n_threads = 1}, basis, left), left, -1.0, 1.0);
    // The few directions in which most is left.
    Matrix scatter(left.cols(), left.cols());
    lower_gram(transpose(left), scatter);
    const Matrix directions = symmetric_eigen(std::move(scatter)).vectors;
    left_ = Eigen::MatrixX4f::Zero(left.rows(), 4);
    n_directions_ = std::min<Index>(4, left.cols());
    left_.leftCols(n_directions_) =
        (as_eigen(left) * as_eigen(directions).topRows(n_directions_).transpose()).cast<float>();
    update_chance();
  }

  void update_chance() { chance_ = left_.squaredNorm() / total_ / double(left_.rows()); }

  /// The share that the term explains beyond chance. With `take_out`, it is no longer left.
  double fit(const Term& term, bool take_out) {
    const auto a = as_eigen(cells_).col(term.columns[0]);
    if (term.is_product) {
      Eigen::VectorXf feature = a.cwiseProduct(as_eigen(cells_).col(term.columns[1]));
      feature.array() -= feature.mean();
      feature.normalize();
      const Eigen::RowVector4f slope = feature.transpose() * left_;
      if (take_out) left_ -= feature * slope;
      return slope.squaredNorm() / total_ - chance_;
    }
    std::vector<std::uint8_t> places(a.size());
    if (term.columns.size() == 1) {
      std::ranges::transform(a, places.begin(), step_of);
    } else {
      place_in_grid(term.columns, places);
    }
    const Bins<n_grid_cells> bins = binned(places);
    for (Index i = 0; take_out && i < a.size(); ++i)
      left_.row(i) -= bins.sums.row(places[i]) / bins.sizes[places[i]];
    return gain_of(bins);
  }

  /// What the best of all such terms gains by luck alone. The greatest of N chi-squared draws with
  /// d degrees of freedom is about 2 log N + 2 sqrt(d log N) above their mean.
  double luck(const Term& term) const {
    const double log_tries = double(term.columns.size()) * std::log(double(cells_.cols()));
    const double freedom = term.is_product ? 0 : term.columns.size() == 1 ? n_bins : n_grid_cells;
    return (2 * log_tries + 2 * std::sqrt(freedom * log_tries) + 10) * chance_;
  }

  /// The best grids of `size` columns, or none if they are too many to try.
  std::vector<Term> best_grids(Index size, Index count, const Context& context) {
    const Index width = cells_.cols();
    const double n_grids = std::pow(double(width), double(size)) / (size == 2 ? 2 : 6);
    if (n_grids * double(cells_.rows()) > settings.most_grid_cells ||
        cells_.rows() < 2 * n_grid_cells) {
      return {};
    }
    if (levels_.empty()) find_levels();
    std::vector<Term> terms;
    for (Index a = 0; a < width; ++a) {
      for (Index b = 0; b < a; ++b) {
        if (size == 2) terms.push_back({{a, b}});
        for (Index c = 0; size == 3 && c < b; ++c) terms.push_back({{a, b, c}});
      }
    }
    std::vector<double> gains(terms.size());
    parallel_blocks(context, std::ssize(terms), 512, [&](Index begin, Index end) {
      std::vector<std::uint8_t> places(cells_.rows());
      for (Index t = begin; t < end; ++t) {
        place_in_grid(terms[t].columns, places);
        gains[t] = gain_of(binned(places));
      }
    });
    std::vector<Term> best;
    for (const Index t : top_indices(gains, count)) best.push_back(terms[t]);
    return best;
  }

  std::vector<Term> best_curves(Index count) const {
    std::vector<double> gains;
    constexpr Index strip = 64;
    for (Index first = 0; first < cells_.cols(); first += strip) {
      std::vector<Bins<n_bins>> bins(std::min(strip, cells_.cols() - first));
      for (Index i = 0; i < cells_.rows(); ++i) {
        const Eigen::RowVector4f left = left_.row(i);
        for (Index j = 0; j < std::ssize(bins); ++j)
          bins[j].add(step_of(cells_(i, first + j)), left);
      }
      for (const auto& column : bins) gains.push_back(gain_of(column));
    }
    std::vector<Term> terms;
    for (const Index j : top_indices(gains, count)) terms.push_back({{j}});
    return terms;
  }

  /// The best partner of each column, for the columns whose partners are best.
  std::vector<Term> best_products(Index count, double work, const Context& context) const {
    const Index n = cells_.rows();
    const Index width =
        std::min({cells_.cols(), Index(std::sqrt(work / double(n * n_directions_))), Index(2048)});
    std::vector<Index> columns(width);
    for (Index j = 0; j < width; ++j) columns[j] = j * cells_.cols() / width;
    FloatMatrix cells(n, width);
    as_eigen(cells) = as_eigen(cells_)(Eigen::all, columns);
    std::vector<float> best(width);
    std::vector<Index> partners(width);
    // A strip of columns is paired with all those before its end.
    parallel_blocks(context, width, 128, [&](Index begin, Index end) {
      FloatMatrix weighted(n, end - begin);
      FloatMatrix sums(end - begin, end);
      FloatMatrix strengths(end - begin, end);
      for (Index direction = 0; direction < n_directions_; ++direction) {
        as_eigen(weighted) =
            left_.col(direction).asDiagonal() * as_eigen(cells).middleCols(begin, end - begin);
        multiply(transpose(weighted), cells.view().block(0, 0, n, end), sums);
        as_eigen(strengths) += as_eigen(sums).cwiseAbs2();
      }
      for (Index a = std::max<Index>(1, begin); a < end; ++a) {
        best[a] = as_vector(strengths.row(a - begin).first(a)).maxCoeff(&partners[a]);
      }
    });
    std::vector<Term> terms;
    for (const Index a : top_indices(best, count))
      terms.push_back({{columns[a], columns[partners[a]]}, true});
    return terms;
  }

 private:
  template <Index size>
  struct Bins {
    void add(Index bin, const Eigen::RowVector4f& left) {
      sums.row(bin) += left;
      sizes[bin] += 1;
    }
    Eigen::Matrix<float, size, 4, Eigen::RowMajor> sums = decltype(sums)::Zero();
    std::array<float, size> sizes{};
  };

  static std::uint8_t step_of(float cell) {
    return std::uint8_t((cell + clip) * ((n_bins - 1e-3F) / (2 * clip)));
  }

  /// Each cell's octile. Equal cells take the middle one of theirs.
  void find_levels() {
    levels_ = ByteMatrix(cells_.cols(), cells_.rows());
    for (Index j = 0; j < cells_.cols(); ++j) {
      Eigen::VectorXf sorted = as_eigen(cells_).col(j);
      std::ranges::sort(sorted);
      for (Index i = 0; i < cells_.rows(); ++i) {
        int halves = 0;
        for (Index level = 1; level < 8; ++level) {
          const float edge = sorted[level * sorted.size() / 8];
          halves += int(cells_(i, j) > edge) + int(cells_(i, j) >= edge);
        }
        levels_(j, i) = std::uint8_t(halves / 2);
      }
    }
  }

  void place_in_grid(std::span<const Index> columns, std::span<std::uint8_t> places) const {
    const auto a = levels_.row(columns[0]);
    const auto b = levels_.row(columns[1]);
    const auto c = levels_.row(columns.back());
    const bool is_pair = columns.size() == 2;
    for (std::size_t i = 0; i < places.size(); ++i) {
      places[i] =
          std::uint8_t(is_pair ? 8 * a[i] + b[i] : 16 * (a[i] / 2) + 4 * (b[i] / 2) + c[i] / 2);
    }
  }

  Bins<n_grid_cells> binned(std::span<const std::uint8_t> places) const {
    Bins<n_grid_cells> bins;
    for (Index i = 0; i < left_.rows(); ++i) bins.add(places[i], left_.row(i));
    return bins;
  }

  template <Index size>
  double gain_of(const Bins<size>& bins) const {
    double explained = 0;
    for (Index bin = 0; bin < size; ++bin) {
      if (bins.sizes[bin] > 0)
        explained += bins.sums.row(bin).squaredNorm() / bins.sizes[bin] / total_ - chance_;
    }
    return explained;
  }

  FloatMatrix cells_;
  /// columns x rows, once grids need them.
  ByteMatrix levels_;
  Eigen::Matrix<float, Eigen::Dynamic, 4, Eigen::RowMajor> left_;
  /// The share of the targets' variance that one fitted number explains by chance.
  double chance_ = 0;
  Index n_directions_ = 0;
  double total_ = 0;
};

}  // namespace

bool Patterns::lie_within(const Devices& design) const {
  const auto is_chosen = [&](Index device) { return std::ranges::count(design, device) > 0; };
  return !devices.empty() && std::ranges::all_of(devices, is_chosen);
}

Patterns find_patterns(const Pool& pool, const Devices& design) {
  const Rules& rules = pool.problem.rules;
  const Index n_required = std::ssize(rules.required);
  // A pattern would displace the spares of a design that must survive losses, as they add little.
  if (pool.cells.rows() < 40 || rules.n_lost > 0) return {};
  ExplainedVariance linear(pool, 1e-3);
  const Ranking ranking = rank_devices(linear, design, n_required);
  Residuals residuals(pool, design);
  std::vector<Term> terms = residuals.best_curves(16);
  // In a screened pool, a pair that shows in neither column is unlikely to be present at all.
  const double work = pool.devices.size() == rules.allowed.size() ? 4e9 : 2e8;
  std::ranges::copy(residuals.best_products(16, work, pool.problem.context),
                    std::back_inserter(terms));
  for (const Index size : {2, 3})
    std::ranges::copy(residuals.best_grids(size, 8, pool.problem.context),
                      std::back_inserter(terms));
  std::vector<Index> device_of;
  for (const Index device : pool.devices)
    device_of.insert(device_of.end(), pool.width(device), device);

  Patterns patterns;
  Devices taken = rules.required;
  const auto new_devices = [&](const Term& term) {
    Devices devices;
    for (const Index column : term.columns) {
      const Index device = device_of[column];
      if (std::ranges::count(taken, device) + std::ranges::count(devices, device) == 0)
        devices.push_back(device);
    }
    return devices;
  };
  while (!terms.empty()) {
    for (Term& term : terms) term.gain = residuals.fit(term, false);
    const auto best = std::ranges::max_element(terms, {}, [&](const Term& term) {
      return term.gain / std::max(1.0, double(new_devices(term).size()));
    });
    const Term term = std::move(*best);
    terms.erase(best);
    const Devices devices = new_devices(term);
    const Index room = std::ssize(design) - std::ssize(taken) - std::ssize(devices);
    if (term.gain < residuals.luck(term) || room < 0) continue;
    const auto displaced = as_vector(ranking.gains).segment(n_required + room, std::ssize(devices));
    if (term.gain <= displaced.sum()) continue;
    residuals.fit(term, true);
    residuals.update_chance();
    for (const Index device : devices) {
      taken.push_back(device);
      patterns.devices.push_back(device);
      patterns.gains.push_back(device == devices.back() ? term.gain : 0);
    }
  }
  return patterns;
}

void credit_patterns(const Patterns& patterns, Ranking& ranking) {
  for (std::size_t i = 0; i < patterns.devices.size(); ++i) {
    const auto place = std::ranges::find(ranking.devices, patterns.devices[i]);
    if (place != ranking.devices.end())
      ranking.gains[place - ranking.devices.begin()] += patterns.gains[i];
  }
}

}  // namespace fewsense::sensors
