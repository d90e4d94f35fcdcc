#include "sensors/volume.hpp"

#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"

namespace fewsense::sensors {

Volume::Volume(const Matrix& modes, const Rules& rules, const Context& context)
    : modes_(modes),
      rules_(rules),
      context_(context),
      scores_(modes.cols()),
      basis_(modes.rows(), modes.rows()) {
  for (Index m = 0; m < modes.rows(); ++m)
    as_vector(scores_) += as_vector(modes.row(m)).cwiseAbs2();
}

void Volume::deflate(const Matrix& vector) {
  parallel_blocks(context_, modes_.cols(), 4096, [&](Index begin, Index end) {
    const Eigen::VectorXd products =
        as_eigen(modes_).middleCols(begin, end - begin).transpose() * as_vector(vector.row(0));
    as_vector(scores_).segment(begin, end - begin) -= products.cwiseAbs2();
  });
}

void Volume::start_oversampling() {
  const Index r = modes_.rows();
  Matrix chosen(r, std::ssize(chosen_));
  as_eigen(chosen) = as_eigen(modes_)(Eigen::all, chosen_);
  Matrix lower(r, r);
  lower_gram(chosen, lower);
  as_eigen(lower).diagonal().array() += 1e-14 * as_eigen(lower).trace();
  require(cholesky(lower), "the modes are not finite");
  as_eigen(basis_).setIdentity();
  solve_cholesky(lower, basis_);
  parallel_blocks(context_, modes_.cols(), 1024, [&](Index begin, Index end) {
    Matrix whitened(modes_.view().block(0, begin, r, end - begin));
    solve_lower(lower, whitened);
    as_vector(scores_).segment(begin, end - begin) = as_eigen(whitened).colwise().squaredNorm();
  });
}

void Volume::add_column(Index column) {
  chosen_.push_back(column);
  const Eigen::VectorXd entering = as_eigen(modes_).col(column);
  Matrix step(1, modes_.rows());
  auto vector = as_vector(step.row(0));
  if (rank_ == modes_.rows()) {
    // Sherman and Morrison's update.
    vector = as_eigen(basis_) * entering;
    vector /= std::sqrt(1 + vector.dot(entering));
    as_eigen(basis_) -= vector * vector.transpose();
    deflate(step);
    return;
  }
  // Gram-Schmidt is exact to rounding when it is done twice.
  const auto span = as_eigen(basis_).topRows(rank_);
  vector = entering;
  for (int pass = 0; pass < 2; ++pass) vector -= span.transpose() * (span * vector).eval();
  if (vector.norm() <= 1e-7 * entering.norm()) return;
  vector.normalize();
  as_vector(basis_.row(rank_++)) = vector;
  if (rank_ == modes_.rows()) {
    start_oversampling();
  } else {
    deflate(step);
  }
}

void Volume::add(Index device) {
  for (const Index column : rules_.columns[device]) add_column(column);
}

std::vector<double> Volume::gains(std::span<const Index> devices) {
  std::vector<double> gains(devices.size());
  for (std::size_t i = 0; i < devices.size(); ++i) {
    for (const Index column : rules_.columns[devices[i]]) gains[i] += std::abs(scores_[column]);
  }
  return gains;
}

}  // namespace fewsense::sensors
