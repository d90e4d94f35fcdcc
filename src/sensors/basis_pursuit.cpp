// The penalty on one column's row of s is a norm whose unit ball has the corners ±e_j / (1 + λ) and
// (e_j - e_k) / 2. So the problem is to reach the goal with the cheapest signed mixture of atoms,
// each a column of the modes times such a corner. That is solved by the revised simplex method,
// with atoms priced only as needed, and with the long steps of Barrodale and Roberts (1973), which
// let amounts pass through zero.

#include "sensors/basis_pursuit.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"

namespace fewsense::sensors {
namespace {

/// A column of the modes, added in direction `plus` and taken away in `minus`. Either may be -1.
/// With no column it is a unit vector, which starts the search and costs too much to stay.
struct Atom {
  Index column = -1;
  Index plus = -1;
  Index minus = -1;
  double cost = 0;
  /// How much more than its cost the dual prices say it is worth.
  double surplus = 0;
};

class Simplex {
 public:
  Simplex(const Matrix& modes, MatrixView<const double> goals, std::span<const double> weights,
          double coupling)
      : modes_(modes),
        weights_(weights),
        coupling_(coupling),
        size_(goals.rows * goals.cols),
        basis_(size_, {.cost = 1e9 * (1 + coupling)}),
        inverse_(size_, size_),
        amounts_(goals.data, goals.data + size_),
        signs_(size_),
        prices_(goals.rows, goals.cols) {
    as_eigen(inverse_).setIdentity();
    for (Index t = 0; t < size_; ++t) signs_[t] = amounts_[t] < 0 ? -1 : 1;
  }

  /// The worth of every column in each direction is prices x modes.
  const Matrix& prices() {
    auto prices = as_vector(std::span(prices_.data(), size_));
    prices.setZero();
    for (Index t = 0; t < size_; ++t)
      prices += signs_[t] * basis_[t].cost * as_vector(inverse_.row(t));
    return prices_;
  }

  /// Pivots until no atom of the basis's columns or of the most promising others improves it.
  /// `worths` is directions x all the columns. Returns false if none did.
  bool improve(MatrixView<const double> worths, const Context& context) {
    std::vector<double> surpluses(modes_.cols());
    for (Index i = 0; i < modes_.cols(); ++i) surpluses[i] = best_atom(worths, i, i).surplus;
    std::vector<Index> columns = top_indices(surpluses, 8 * modes_.rows() + 64);
    for (const Atom& atom : basis_) {
      if (atom.column >= 0 && std::ranges::count(columns, atom.column) == 0)
        columns.push_back(atom.column);
    }
    Matrix working(modes_.rows(), std::ssize(columns));
    as_eigen(working) = as_eigen(modes_)(Eigen::all, columns);
    Matrix working_worths(prices_.rows(), working.cols());
    for (bool improved = false;; improved = true) {
      check_cancelled(context);
      multiply(prices(), working, working_worths);
      Atom best;
      for (Index i = 0; i < working.cols(); ++i) {
        const Atom atom = best_atom(working_worths, i, columns[i]);
        if (atom.surplus > std::max(best.surplus, 1e-9 * (1 + coupling_))) best = atom;
      }
      if (best.column < 0 || !pivot(best)) return improved;
      require(++n_pivots_ < 1000 * (size_ + 10),
              "the l1 problem did not converge; try fewer n_modes");
    }
  }

  /// Adds the solution to columns x directions.
  void write(MatrixView<double> weights) const {
    for (Index t = 0; t < size_; ++t) {
      const Atom& atom = basis_[t];
      if (atom.column < 0) {
        require(std::abs(amounts_[t]) < 1e-7, "the columns left by exclude cannot tell ",
                modes_.rows(), " modes apart; lower n_modes");
        continue;
      }
      if (atom.plus >= 0) weights(atom.column, atom.plus) += amounts_[t];
      if (atom.minus >= 0) weights(atom.column, atom.minus) -= amounts_[t];
    }
  }

 private:
  Atom best_atom(MatrixView<const double> worths, Index place, Index column) const {
    Index most = 0;
    Index least = 0;
    for (Index j = 1; j < worths.rows; ++j) {
      if (worths(j, place) > worths(most, place)) most = j;
      if (worths(j, place) < worths(least, place)) least = j;
    }
    const double high = worths(most, place);
    const double low = worths(least, place);
    const double cost = weights_[column] * (1 + coupling_);
    const Atom single = high > -low ? Atom{column, most, -1, cost, high - cost}
                                    : Atom{column, -1, least, cost, -low - cost};
    const Atom pair{column, most, least, 2 * weights_[column], high - low - 2 * weights_[column]};
    return most != least && pair.surplus > single.surplus ? pair : single;
  }

  bool pivot(const Atom& entering) {
    const Index r = modes_.rows();
    const Eigen::VectorXd column = as_eigen(modes_).col(entering.column);
    Eigen::VectorXd rates = Eigen::VectorXd::Zero(size_);
    if (entering.plus >= 0) rates += as_eigen(inverse_).middleCols(entering.plus * r, r) * column;
    if (entering.minus >= 0) rates -= as_eigen(inverse_).middleCols(entering.minus * r, r) * column;

    // The cost falls along the edge until enough amounts have passed through zero.
    std::vector<std::pair<double, Index>> crossings;
    const double least_rate = 1e-10 * rates.cwiseAbs().maxCoeff();
    for (Index t = 0; t < size_; ++t) {
      if (signs_[t] * rates[t] > least_rate)
        crossings.emplace_back(std::max(0.0, amounts_[t] / rates[t]), t);
    }
    if (crossings.empty()) return false;
    std::ranges::sort(crossings);
    double slope = -entering.surplus;
    auto crossing = crossings.begin();
    for (; crossing + 1 != crossings.end(); ++crossing) {
      const Index t = crossing->second;
      slope += 2 * basis_[t].cost * std::abs(rates[t]);
      if (slope >= 0) break;
      signs_[t] = -signs_[t];
    }
    const auto [step, leaving] = *crossing;
    as_vector(amounts_) -= step * rates;
    as_vector(inverse_.row(leaving)) /= rates[leaving];
    for (Index t = 0; t < size_; ++t) {
      if (t != leaving && rates[t] != 0)
        as_vector(inverse_.row(t)) -= rates[t] * as_vector(inverse_.row(leaving));
    }
    basis_[leaving] = entering;
    amounts_[leaving] = step;
    signs_[leaving] = 1;
    return true;
  }

  const Matrix& modes_;
  std::span<const double> weights_;
  double coupling_;
  Index size_;
  std::vector<Atom> basis_;
  Matrix inverse_;
  std::vector<double> amounts_;
  std::vector<double> signs_;
  Matrix prices_;
  Index n_pivots_ = 0;
};

/// Solves problems of `together` directions each, which share the pricing of all the columns.
void solve_side_by_side(std::span<Simplex> problems, Index together, const Matrix& modes,
                        const Context& context) {
  std::vector<Index> open = index_range(std::ssize(problems));
  Matrix worths(std::ssize(open) * together, modes.cols());
  while (!open.empty()) {
    Matrix prices(std::ssize(open) * together, modes.rows());
    for (Index i = 0; i < std::ssize(open); ++i) {
      std::ranges::copy(problems[open[i]].prices(), prices.row(i * together).begin());
    }
    multiply(context, prices, modes, worths.view().row_range(0, prices.rows()));
    parallel_for(context, std::ssize(open), [&](Index i) {
      const auto own = worths.view().row_range(i * together, (i + 1) * together);
      if (!problems[open[i]].improve(own, context)) open[i] = -1;
    });
    std::erase(open, -1);
  }
}

}  // namespace

Matrix basis_pursuit(const Matrix& modes, const Matrix& goals, std::span<const double> weights,
                     double coupling, const Context& context) {
  // Without coupling the directions are separate problems.
  const Index together = coupling > 0 ? goals.rows() : 1;
  constexpr Index most_equations = 4000;
  require(together * modes.rows() <= most_equations, "sspoc would solve ", together * modes.rows(),
          " equations at once, but the limit is ", most_equations,
          "; lower n_modes or set coupling to 0");
  const Index batch = std::max<Index>(together, 16);
  Matrix solution(modes.cols(), goals.rows());
  for (Index begin = 0; begin < goals.rows(); begin += batch) {
    report_progress(context, "solving the l1 problem", double(begin) / double(goals.rows()));
    std::vector<Simplex> problems;
    for (Index first = begin; first < std::min(begin + batch, goals.rows()); first += together) {
      problems.emplace_back(modes, goals.view().row_range(first, first + together), weights,
                            coupling);
    }
    solve_side_by_side(problems, together, modes, context);
    for (Index i = 0; i < std::ssize(problems); ++i) {
      problems[i].write(solution.view().block(0, begin + i * together, modes.cols(), together));
    }
  }
  return solution;
}

}  // namespace fewsense::sensors
