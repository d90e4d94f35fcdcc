#include "learning/kernel_machine.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "learning/class_moments.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"

namespace fewsense {
namespace {

constexpr Index kernel_block_rows = 256;

Matrix whitening_metric(MatrixView<const double> inputs, const Targets& targets,
                        const KernelSettings& settings) {
  Matrix centred(inputs);
  centre_columns(centred);
  const Matrix total = lower_second_moments(centred);
  Matrix within = targets.are_classes()
                      ? ClassScatter(std::move(centred), targets.labels, targets.n_outputs()).within
                      : total;
  // A direction in which no class varies must not dwarf the others.
  as_eigen(within).diagonal().array() += 1e-4 * (as_eigen(total).diagonal().array() + 1e-3);
  const Eigenpairs axes = symmetric_eigen(std::move(within));
  Matrix metric = axes.vectors.transposed();
  auto map = as_eigen(metric);
  map.array().rowwise() *= as_vector(axes.values).array().pow(-settings.whitening).transpose();
  const double spread =
      (as_eigen(total).selfadjointView<Eigen::Lower>() * map).cwiseProduct(map).sum();
  map *= spread > 0 ? std::sqrt(settings.sharpness / (2 * spread)) : 0;
  return metric;
}

/// Fills places x (centres + 1) with the kernel, and a last column of ones.
void fill_kernel(MatrixView<const double> places, const Matrix& centres, MatrixView<double> out) {
  const Eigen::ArrayXd centre_squares = 1 + as_eigen(centres).rowwise().squaredNorm().array();
  multiply(places, transpose(centres), out.block(0, 0, places.rows, centres.rows()), -2.0);
  for (Index i = 0; i < places.rows; ++i) {
    auto row = as_vector(out.row(i).first(centres.rows())).array();
    row = (row + centre_squares + as_vector(places.row(i)).squaredNorm()).max(1.0).inverse();
    out(i, centres.rows()) = 1;
  }
}

/// The normal equations (ΦᵀΦ + ridge K) w = Φᵀ y, where Φ is the kernel of rows and centres, and K
/// that among the centres. They are factorised once, for any y.
class KernelSystem {
 public:
  KernelSystem(const Matrix& places, const Matrix& centres, double ridge, const Context& context)
      : context_(context),
        features_(FloatMatrix::unset(places.rows(), centres.rows() + 1)),
        lower_(features_.cols(), features_.cols()) {
    const Index m = centres.rows();
    // Each part holds a system of its own, so large ones are few.
    const Index part_rows =
        std::max(4 * kernel_block_rows, block_count(places.rows(), m > 1024 ? 2 : 4));
    std::vector<Matrix> parts(block_count(places.rows(), part_rows), lower_);
    parallel_blocks(context, places.rows(), part_rows, [&](Index begin, Index end) {
      Matrix room = Matrix::unset(kernel_block_rows, m + 1);
      for (Index top = begin; top < end; top += room.rows()) {
        const auto block = room.view().row_range(0, std::min(room.rows(), end - top));
        fill_kernel(places.view().row_range(top, top + block.rows), centres, block);
        as_eigen(features_).middleRows(top, block.rows) = as_eigen(block).cast<float>();
        lower_gram(transpose(block), parts[begin / part_rows], 1.0);
      }
    });
    fill_kernel(centres, centres, lower_.view().row_range(0, m));
    auto system = as_eigen(lower_);
    system *= ridge;
    for (const Matrix& part : parts) system += as_eigen(part);
    // Centres may repeat, and the features are kept in single precision.
    system.diagonal().array() += 1e-8 * double(places.rows());
    require(cholesky(lower_), "the readings are not finite");
  }

  /// (centres + 1) x outputs.
  Matrix solve(const FloatMatrix& targets) const {
    Matrix weights(product(context_, transpose(features_), targets).view());
    solve_cholesky(lower_, weights);
    return weights;
  }

  FloatMatrix fitted(const Matrix& weights) const {
    return product(context_, features_, FloatMatrix(weights.view()));
  }

  /// A row with leverage h is missed by 1 / (1 - h) times as much when it is left out.
  FloatMatrix left_out(const FloatMatrix& targets) const {
    FloatMatrix answers = fitted(solve(targets));
    Matrix inverse(lower_.rows(), lower_.rows());
    as_eigen(inverse).setIdentity();
    solve_lower(lower_, inverse);
    const FloatMatrix whitener(inverse.view());
    parallel_blocks(context_, answers.rows(), kernel_block_rows, [&](Index begin, Index end) {
      auto whitened = FloatMatrix::unset(end - begin, features_.cols());
      multiply(features_.view().row_range(begin, end), transpose(whitener), whitened);
      for (Index i = begin; i < end; ++i) {
        const float leverage = std::min(0.99F, as_vector(whitened.row(i - begin)).squaredNorm());
        as_vector(answers.row(i)) =
            (as_vector(answers.row(i)) - leverage * as_vector(targets.row(i))) / (1 - leverage);
      }
    });
    return answers;
  }

 private:
  const Context& context_;
  FloatMatrix features_;
  Matrix lower_;
};

/// The targets nearest to the scores that still say the same: at least 1 for a row's own class, and
/// at most 0 for the others. Quantities stay as they are.
FloatMatrix nearest_targets(FloatMatrix scores, const Targets& targets) {
  if (!targets.are_classes()) return targets.values;
  for (Index i = 0; i < scores.rows(); ++i) {
    const float own = std::max(1.0F, scores(i, targets.labels[i]));
    for (float& score : scores.row(i)) score = std::min(score, 0.0F);
    scores(i, targets.labels[i]) = own;
  }
  return scores;
}

/// Least squares on the nearest targets majorises the squared hinge, and Nesterov's momentum
/// speeds that up.
Matrix kernel_weights(const KernelSystem& system, const Targets& targets, int hinge_steps) {
  Matrix weights = system.solve(targets.values);
  FloatMatrix last;
  for (int step = 0; step < hinge_steps && targets.are_classes(); ++step) {
    FloatMatrix scores = system.fitted(weights);
    FloatMatrix ahead = scores;
    if (step > 0)
      as_eigen(ahead) += float(step) / float(step + 3) * (as_eigen(scores) - as_eigen(last));
    last = std::move(scores);
    weights = system.solve(nearest_targets(std::move(ahead), targets));
  }
  return weights;
}

Matrix random_centres(const Matrix& places, Index count, Stream stream) {
  return take_rows(places, sample_rows(index_range(places.rows()), {}, count, stream));
}

/// Drawn without replacement, with chances that follow each row's error under a small machine.
Matrix hard_centres(const Matrix& places, const Targets& targets, const KernelSettings& settings,
                    Stream stream, const Context& context) {
  constexpr Index pilot_centres = 192;
  constexpr int pilot_steps = 4;
  // Rows without error must still cover their regions.
  constexpr float least_chance = 0.05F;
  if (settings.n_centres <= pilot_centres || places.rows() <= settings.n_centres)
    return random_centres(places, settings.n_centres, stream);
  const KernelSystem pilot(places, random_centres(places, pilot_centres, stream.at(0)),
                           settings.ridge, context);
  const FloatMatrix scores = pilot.fitted(kernel_weights(pilot, targets, pilot_steps));
  const FloatMatrix wanted = nearest_targets(scores, targets);
  Eigen::ArrayXf keys = (as_eigen(scores) - as_eigen(wanted)).rowwise().squaredNorm();
  keys += least_chance * keys.mean();
  Random random(stream.at(1));
  for (float& key : keys) key /= -std::log(random.uniform<float>());
  return take_rows(places, top_indices(keys, settings.n_centres));
}

}  // namespace

RadialBasis train_kernel_machine(MatrixView<const double> inputs, const Targets& targets,
                                 const KernelSettings& settings, Stream stream,
                                 const Context& context) {
  RadialBasis model{.metric = whitening_metric(inputs, targets, settings),
                    .shape = RadialBasis::Shape::cauchy};
  const Matrix places = product(context, inputs, model.metric);
  model.centres = hard_centres(places, targets, settings, stream, context);
  const Matrix weights = kernel_weights(
      KernelSystem(places, model.centres, settings.ridge, context), targets, settings.hinge_steps);
  model.weights = Matrix(inputs.cols + weights.rows(), weights.cols());
  as_eigen(model.weights).bottomRows(weights.rows()) = as_eigen(weights);
  return model;
}

FloatMatrix leave_one_out(MatrixView<const double> inputs, const Targets& targets,
                          const KernelSettings& settings, Stream stream, const Context& context) {
  const Matrix places = product(context, inputs, whitening_metric(inputs, targets, settings));
  return KernelSystem(places, random_centres(places, settings.n_centres, stream), settings.ridge,
                      context)
      .left_out(targets.values);
}

}  // namespace fewsense
