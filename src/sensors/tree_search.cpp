// A design is worth what a small kernel machine makes of it, in rows that it leaves out one at a
// time. That is too dear to ask of every candidate, so trees say which to ask it of: in each leaf
// of a tree on the chosen columns, a candidate gains what a line on it explains of the machine's
// errors there.

#include <algorithm>
#include <cmath>
#include <map>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "kernels/vector_math.hpp"
#include "learning/calibration.hpp"
#include "learning/forest.hpp"
#include "sensors/nonlinear.hpp"
#include "sensors/settings.hpp"

namespace fewsense::sensors {
namespace {

constexpr const TreeSearchSettings& tree_search = settings.tree_search;

Index judging_centres(const Targets& targets) {
  const Index wanted = std::max(targets.n_rows() / tree_search.rows_for_a_centre,
                                targets.n_outputs() * tree_search.centres_for_an_output);
  return std::min(tree_search.n_centres, wanted);
}

class TreeGains final : public ReversibleObjective {
 public:
  TreeGains(const Pool& pool, SearchRows rows)
      : pool_(pool),
        stream_(pool.problem.context.seed, "tree search"),
        rows_(std::move(rows)),
        kernel_{.n_centres = judging_centres(rows_.targets)},
        n_judged_(tree_search.n_judged),
        total_loss_(fit({}, kernel_).loss + 1e-100) {}

  /// Takes the kernel that suits this design best from now on.
  void tune_kernel(const Devices& design) {
    std::vector<KernelSettings> kernels;
    for (const double whitening : tree_search.whitenings) {
      for (const double sharpness : tree_search.sharpnesses)
        kernels.push_back({whitening, sharpness, kernel_.ridge, kernel_.n_centres});
    }
    std::vector<double> merits(kernels.size());
    parallel_for(context(), std::ssize(kernels),
                 [&](Index k) { merits[k] = -fit(design, kernels[k]).loss; });
    kernel_ = kernels[argmax(merits)];
    values_.clear();
  }

  void judge_only(Index n_judged) { n_judged_ = n_judged; }

  void add(Index device) override { chosen_ = with(device); }
  void remove(Index device) override { std::erase(chosen_, device); }

  double value() override { return value_of(chosen_); }

  double value_of(Devices design) {
    std::ranges::sort(design);
    if (!values_.contains(design)) values_[design] = -fit(design, kernel_).loss / total_loss_;
    return values_[design];
  }

  std::vector<double> gains(std::span<const Index> devices) override {
    std::vector<double> gains(devices.size(), -2);
    std::vector<double> promise(devices.size());
    if (devices.size() > 1) {
      const Fit now = fit(chosen_, kernel_);
      values_[chosen_] = -now.loss / total_loss_;
      promise = tree_gains(now.errors, devices);
    }
    std::vector<Index> judged;
    for (const Index i : top_indices(promise, std::ssize(promise))) {
      if (!says_something(devices[i])) continue;
      gains[i] = -1;
      if (std::ssize(judged) < n_judged_ && !values_.contains(with(devices[i])))
        judged.push_back(i);
    }
    std::vector<double> losses(judged.size());
    parallel_for(context(), std::ssize(judged),
                 [&](Index j) { losses[j] = fit(with(devices[judged[j]]), kernel_).loss; });
    for (std::size_t j = 0; j < judged.size(); ++j)
      values_[with(devices[judged[j]])] = -losses[j] / total_loss_;
    for (std::size_t i = 0; i < devices.size(); ++i) {
      const auto known = values_.find(with(devices[i]));
      if (known != values_.end() && gains[i] > -2)
        gains[i] = std::max(-0.9, known->second - value());
    }
    return gains;
  }

 private:
  struct Fit {
    double loss = 0;
    /// rows x outputs, weighted.
    FloatMatrix errors;
  };

  const Context& context() const { return pool_.problem.context; }

  Devices with(Index device) const {
    Devices design = chosen_;
    design.insert(std::ranges::lower_bound(design, device), device);
    return design;
  }

  /// False for a constant, and for a copy of a chosen column.
  bool says_something(Index device) const {
    const Index j = pool_.first_column(device);
    const auto repeats = [&](Index chosen) {
      const Index other = pool_.first_column(chosen);
      return pool_.repeats(other, j, pool_.covariance(other)[j]);
    };
    return pool_.width(device) > 1 ||
           (pool_.variance[j] > 0 && std::ranges::none_of(chosen_, repeats));
  }

  FloatMatrix cells_of(std::span<const Index> devices) const {
    const std::vector<Index> columns = pool_.columns_of(devices);
    auto cells = FloatMatrix::unset(rows_.cells.rows(), std::ssize(columns));
    as_eigen(cells) = as_eigen(rows_.cells)(Eigen::all, columns);
    return cells;
  }

  Fit fit(const Devices& design, const KernelSettings& kernel) const {
    const Targets& targets = rows_.targets;
    const auto weights = as_vector(rows_.weights).array();
    FloatMatrix answers = design.empty() ? FloatMatrix(targets.n_rows(), targets.n_outputs())
                                         : leave_one_out(Matrix(cells_of(design).view()), targets,
                                                         kernel, stream_.at(0), context());
    if (design.empty()) as_eigen(answers).rowwise() = as_eigen(targets.values).colwise().mean();
    if (targets.are_classes()) {
      as_eigen(answers) *= float(calibration_factor(Matrix(answers.view()), targets.labels));
      softmax_rows(answers.view());
    }
    Fit fit{0, targets.values};
    as_eigen(fit.errors) -= as_eigen(answers);
    for (Index i = 0; i < answers.rows(); ++i) {
      fit.loss += weights[i] * (targets.are_classes()
                                    ? -std::log(answers(i, targets.labels[i]) * 0.99 + 0.01)
                                    : as_vector(fit.errors.row(i)).squaredNorm());
    }
    as_eigen(fit.errors).array().colwise() *= weights;
    return fit;
  }

  /// The devices' cells less their regression on the chosen ones, so that a column that is much
  /// like those is judged by its difference from them.
  FloatMatrix news_in(std::span<const Index> devices, const FloatMatrix& chosen) const {
    FloatMatrix cells = cells_of(devices);
    if (chosen.empty()) return cells;
    Matrix lower(product(context(), transpose(chosen), chosen).view());
    Matrix slopes(product(context(), transpose(chosen), cells).view());
    as_eigen(lower).diagonal().array() += 1e-4 * double(cells.rows());
    require(cholesky(lower), "the columns' covariance is not finite");
    solve_cholesky(lower, slopes);
    multiply(context(), chosen, FloatMatrix(slopes.view()), cells, -1.0F, 1.0F);
    return cells;
  }

  std::vector<double> tree_gains(const FloatMatrix& errors, std::span<const Index> devices) const {
    const FloatMatrix chosen = cells_of(chosen_);
    const FloatMatrix columns = chosen.transposed();
    const FloatMatrix news = news_in(devices, chosen);
    FloatMatrix by_tree(std::ssize(tree_search.leaf_shares), news.cols());
    parallel_for(context(), by_tree.rows(), [&](Index t) {
      const auto leaves = tree_leaves(columns, rows_.targets,
                                      Index(tree_search.leaf_shares[t] * double(news.rows())),
                                      stream_.at(1 + std::ssize(values_)).at(t));
      add_leaf_gains(leaves, errors, news, by_tree.row(t));
    });
    std::vector<double> gains;
    for (Index first = 0; const Index device : devices) {
      gains.push_back(as_eigen(by_tree).middleCols(first, pool_.width(device)).sum());
      first += pool_.width(device);
    }
    return gains;
  }

  /// A line on x explains |Σ x e|² / Σ x² of centred errors e, of which Σ x² |e|² / Σ x² is chance.
  void add_leaf_gains(std::span<const std::vector<Index>> leaves, const FloatMatrix& errors,
                      const FloatMatrix& news, std::span<float> gains) const {
    const Index n_outputs = errors.cols();
    FloatMatrix explained(std::ssize(leaves), news.cols());
    FloatMatrix squares(std::ssize(leaves), news.cols());
    FloatMatrix sums(n_outputs + 1, news.cols());
    FloatMatrix square_sums(2, news.cols());
    for (Index leaf = 0; leaf < std::ssize(leaves); ++leaf) {
      const Index n = std::ssize(leaves[leaf]);
      auto cells = FloatMatrix::unset(n, news.cols());
      FloatMatrix factors(n, n_outputs + 2, 1);
      for (Index i = 0; i < n; ++i) {
        std::ranges::copy(news.row(leaves[leaf][i]), cells.row(i).begin());
        std::ranges::copy(errors.row(leaves[leaf][i]), factors.row(i).begin());
      }
      auto centred = as_eigen(factors).leftCols(n_outputs);
      centred.rowwise() -= centred.colwise().mean().eval();
      as_eigen(factors).col(n_outputs + 1) = centred.rowwise().squaredNorm();
      multiply(transpose(factors.view().block(0, 0, n, n_outputs + 1)), cells, sums);
      const Eigen::RowVectorXf means = as_eigen(sums).row(n_outputs) / float(n);
      for (Index i = 0; i < n; ++i)
        as_eigen(cells).row(i) = (as_eigen(cells).row(i) - means).cwiseAbs2();
      multiply(transpose(factors.view().block(0, n_outputs, n, 2)), cells, square_sums);
      as_eigen(squares).row(leaf) = as_eigen(square_sums).row(0);
      as_eigen(explained).row(leaf) = -as_eigen(square_sums).row(1);
      for (Index k = 0; k < n_outputs; ++k)
        as_eigen(explained).row(leaf) += as_eigen(sums).row(k).cwiseAbs2();
    }
    Eigen::ArrayXf shrinkage = Eigen::ArrayXf::Constant(news.cols(), 1e-3F);
    const auto share = float(tree_search.slope_rows) / float(news.rows());
    for (Index leaf = 0; leaf < squares.rows(); ++leaf)
      shrinkage += share * as_vector(squares.row(leaf)).array();
    for (Index leaf = 0; leaf < squares.rows(); ++leaf) {
      as_vector(gains).array() += as_vector(explained.row(leaf)).array() /
                                  (as_vector(squares.row(leaf)).array() + shrinkage);
    }
  }

  const Pool& pool_;
  Stream stream_;
  SearchRows rows_;
  KernelSettings kernel_;
  Index n_judged_;
  double total_loss_;
  /// Rising, as are the designs whose values are known.
  Devices chosen_;
  std::map<Devices, double> values_;
};

}  // namespace

Ranking exchange_by_trees(const Pool& pool, SearchRows rows, std::span<const Devices> starts,
                          Index n_kept) {
  TreeGains objective(pool, std::move(rows));
  objective.tune_kernel(starts.front());
  Devices design =
      std::ranges::max(starts, {}, [&](const Devices& start) { return objective.value_of(start); });
  const Index fits_in_a_sweep = (1 + tree_search.n_judged) * std::ssize(design);
  for (const Index device : design) objective.add(device);
  pool.search().exchange(
      objective, design, n_kept,
      int(std::clamp<Index>(tree_search.most_fits / fits_in_a_sweep, 1, tree_search.most_sweeps)));
  for (const Index device : design) objective.remove(device);
  objective.judge_only(1);
  return rank_devices(objective, std::move(design), n_kept);
}

}  // namespace fewsense::sensors
