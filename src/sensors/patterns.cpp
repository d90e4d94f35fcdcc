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

namespace fewsense::sensors {
namespace {

constexpr Index most_pattern_rows = 3000;
constexpr Index n_bins = 12;
// In standard deviations. One wild cell must not make a pattern.
constexpr float clip = 3;

/// A step function of column a if b is the same, and otherwise their product.
struct Term {
  Index a = 0;
  Index b = 0;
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
  }

  /// The share of the targets' variance that one fitted number explains by chance.
  double chance() const { return left_.squaredNorm() / total_ / double(left_.rows()); }

  /// The share that the term explains beyond chance. With `take_out`, it is no longer left.
  double fit(const Term& term, bool take_out) {
    const auto a = as_eigen(cells_).col(term.a);
    if (term.a != term.b) {
      Eigen::VectorXf feature = a.cwiseProduct(as_eigen(cells_).col(term.b));
      feature.array() -= feature.mean();
      feature.normalize();
      const Eigen::RowVector4f slope = feature.transpose() * left_;
      if (take_out) left_ -= feature * slope;
      return slope.squaredNorm() / total_ - chance();
    }
    Bins bins;
    for (Index i = 0; i < a.size(); ++i) bins.add(a[i], left_.row(i));
    for (Index i = 0; take_out && i < a.size(); ++i) {
      left_.row(i) -= bins.sums.row(Bins::of(a[i])) / bins.sizes[Bins::of(a[i])];
    }
    return gain_of(bins);
  }

  std::vector<Term> best_curves(Index count) const {
    std::vector<double> gains;
    constexpr Index strip = 64;
    for (Index first = 0; first < cells_.cols(); first += strip) {
      std::vector<Bins> bins(std::min(strip, cells_.cols() - first));
      for (Index i = 0; i < cells_.rows(); ++i) {
        const Eigen::RowVector4f left = left_.row(i);
        for (Index j = 0; j < std::ssize(bins); ++j) bins[j].add(cells_(i, first + j), left);
      }
      for (const Bins& column : bins) gains.push_back(gain_of(column));
    }
    std::vector<Term> terms;
    for (const Index j : top_indices(gains, count)) terms.push_back({j, j});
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
      terms.push_back({columns[a], columns[partners[a]]});
    return terms;
  }

 private:
  struct Bins {
    static Index of(float cell) { return Index((cell + clip) * ((n_bins - 1e-3F) / (2 * clip))); }
    void add(float cell, const Eigen::RowVector4f& left) {
      sums.row(of(cell)) += left;
      sizes[of(cell)] += 1;
    }
    Eigen::Matrix<float, n_bins, 4, Eigen::RowMajor> sums = decltype(sums)::Zero();
    std::array<float, n_bins> sizes{};
  };

  double gain_of(const Bins& bins) const {
    double explained = 0;
    for (Index bin = 0; bin < n_bins; ++bin) {
      explained += bins.sums.row(bin).squaredNorm() / std::max(1.0F, bins.sizes[bin]);
    }
    return explained / total_;
  }

  FloatMatrix cells_;
  Eigen::MatrixX4f left_;
  Index n_directions_ = 0;
  double total_ = 0;
};

}  // namespace

Patterns find_patterns(const Pool& pool, const Devices& design) {
  const Rules& rules = pool.problem.rules;
  const Index n_required = std::ssize(rules.required);
  if (pool.cells.rows() < 40) return {};
  ExplainedVariance linear(pool, 1e-3);
  const Ranking ranking = rank_devices(linear, design, n_required);
  Residuals residuals(pool, design);
  std::vector<Term> terms = residuals.best_curves(16);
  // In a screened pool, a pair that shows in neither column is unlikely to be present at all.
  const double work = pool.devices.size() == rules.allowed.size() ? 4e9 : 2e8;
  std::ranges::copy(residuals.best_products(16, work, pool.problem.context),
                    std::back_inserter(terms));
  std::vector<Index> device_of;
  for (const Index device : pool.devices)
    device_of.insert(device_of.end(), pool.width(device), device);

  Patterns patterns;
  Devices taken = rules.required;
  const auto new_devices = [&](const Term& term) {
    Devices devices{device_of[term.a]};
    if (device_of[term.b] != devices[0]) devices.push_back(device_of[term.b]);
    std::erase_if(devices, [&](Index device) { return std::ranges::count(taken, device) > 0; });
    return devices;
  };
  while (!terms.empty()) {
    for (Term& term : terms) term.gain = residuals.fit(term, false);
    const auto best = std::ranges::max_element(terms, {}, [&](const Term& term) {
      return term.gain / std::max(1.0, double(new_devices(term).size()));
    });
    const Term term = *best;
    terms.erase(best);
    const Devices devices = new_devices(term);
    // The greatest of N chi-squared draws is about 2 log N above their mean.
    const double log_tries = std::log(double(pool.n_columns())) * (term.a == term.b ? 1 : 2);
    const double luck = (2 * log_tries + (term.a == term.b ? 3 * n_bins : 10)) * residuals.chance();
    const Index room = std::ssize(design) - std::ssize(taken) - std::ssize(devices);
    if (term.gain < luck || room < 0) continue;
    const auto displaced = as_vector(ranking.gains).segment(n_required + room, std::ssize(devices));
    if (term.gain <= displaced.sum()) continue;
    residuals.fit(term, true);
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
