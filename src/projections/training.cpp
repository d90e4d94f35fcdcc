#include "projections/training.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/eigen.hpp"
#include "core/parallel.hpp"
#include "learning/moments.hpp"
#include "learning/normal_pool.hpp"

namespace fewsense::projections {
namespace {

constexpr Index most_batch_rows = 128;
constexpr Index trial_steps = 250;
constexpr double encoder_rate = 0.003;

/// What each input is divided by.
std::vector<double> input_scales(const Lesson& lesson, const Plan& plan) {
  const Eigen::ArrayXd variances =
      as_eigen(lesson.covariance).diagonal().array() + lesson.noise_variance;
  const Eigen::ArrayXd scales = variances.pow(plan.whitening);
  std::vector<double> normalised(scales.size());
  as_vector(normalised) = scales * std::sqrt((variances / scales.square()).mean());
  return normalised;
}

/// The covariance of the features that independent noise on the inputs causes.
Matrix feature_noise(const Matrix& encoder, std::span<const double> variances,
                     const Context& context) {
  Matrix weighted = encoder;
  as_eigen(weighted).array().colwise() *= as_vector(variances).array();
  return product(context, transpose(encoder), weighted);
}

/// The factor of the covariance of the features, when the inputs have the given noise.
Matrix feature_factor(const Lesson& lesson, const Matrix& encoder,
                      std::span<const double> noise_variances, const Context& context) {
  Matrix covariance = feature_noise(encoder, noise_variances, context);
  multiply(transpose(encoder), product(context, lesson.covariance, encoder), covariance, 1.0, 1.0);
  return factorised(std::move(covariance));
}

/// The encoder whose features are those of `start`, whitened.
Matrix whitened_encoder(const Lesson& lesson, Matrix start, const Plan& plan,
                        const Context& context) {
  solve_lower(feature_factor(lesson, start.transposed(), training_noise(lesson, plan), context),
              start);
  return start.transposed();
}

/// The least-squares map from the noisy features to the targets.
Matrix linear_decoder(const Lesson& lesson, const Matrix& encoder, const Context& context) {
  const std::vector<double> noise(encoder.rows(), lesson.noise_variance);
  Matrix linear = product(context, transpose(encoder), lesson.cross);
  solve_cholesky(feature_factor(lesson, encoder, noise, context), linear);
  return linear;
}

/// The size of the errors that the linear decoder leaves, which the network takes as its unit.
double residual_unit(const Lesson& lesson, const Trained& start, const Context& context) {
  const Matrix cross = product(context, transpose(start.encoder), lesson.cross);
  const double explained = as_vector(cross).dot(as_vector(start.linear));
  const double left = std::max(lesson.target_variance - explained, 1e-6 * lesson.target_variance);
  return left > 0 ? std::sqrt(left / double(lesson.targets.cols)) : 1;
}

Network one_layer(const Matrix& weights) {
  return {{{FloatMatrix(weights.view()), FloatMatrix(1, weights.cols())}}};
}

/// Random rows of a table, with independent noise on each column.
class NoisyBatches {
 public:
  NoisyBatches(MatrixView<const double> table, const Eigen::ArrayXd& factors,
               const Eigen::ArrayXd& noise_variances, Stream stream)
      : table_(table),
        factors_(factors.cast<float>()),
        spreads_((noise_variances.max(0.0).sqrt() * factors).cast<float>()),
        random_(stream),
        normals_(table.cols, random_),
        rows_(std::min(most_batch_rows, 2 * table.rows)),
        batch_(std::ssize(rows_), table.cols) {}

  const FloatMatrix& next() {
    for (Index i = 0; i < batch_.rows(); ++i) {
      rows_[i] = std::int32_t(random_.below(table_.rows));
      as_vector(batch_.row(i)).array() =
          as_vector(table_.row(rows_[i])).array().cast<float>() * factors_ +
          as_vector(normals_.row(random_)).array() * spreads_;
    }
    return batch_;
  }
  const std::vector<std::int32_t>& rows() const { return rows_; }

 private:
  MatrixView<const double> table_;
  Eigen::ArrayXf factors_;
  Eigen::ArrayXf spreads_;
  Random random_;
  NormalPool normals_;
  std::vector<std::int32_t> rows_;
  FloatMatrix batch_;
};

/// The network, and for signals the linear decoder, while they learn from the features.
class DecoderTrainer {
 public:
  DecoderTrainer(Backend& backend, const Lesson& lesson, const Trained& start, Index batch_rows,
                 const Context& context)
      : backend_(backend),
        lesson_(lesson),
        unit_(classifies() ? 1 : residual_unit(lesson, start, context)),
        network_(backend, untrained(start.encoder.cols(), context), batch_rows),
        through_linear_(batch_rows, start.encoder.cols()),
        through_network_(through_linear_) {
    if (classifies()) return;
    Matrix linear = start.linear;
    as_eigen(linear) /= unit_;
    linear_.emplace(backend, one_layer(linear), batch_rows);
  }

  /// One step on the features of some rows. Returns the loss's gradient for them.
  const FloatMatrix& step(MatrixView<const float> features, std::span<const std::int32_t> rows,
                          double annealing) {
    const double rate = (classifies() ? 0.02 : 0.01) * annealing;
    const MatrixView<float> outputs = network_.forward(features);
    if (classifies()) {
      backend_.run(CrossEntropyGradient{outputs.rows, outputs.cols, rows.data(),
                                        lesson_.labels.data(), outputs.data});
    } else {
      // It learns the same error as the network, so it follows projections that move.
      const MatrixView<float> errors = linear_->forward(features);
      for (Index i = 0; i < errors.rows; ++i) {
        const auto target = as_vector(lesson_.targets.row(rows[i])) * (1 / unit_);
        as_vector(outputs.row(i)) = as_vector(errors.row(i)) =
            (as_vector(errors.row(i)) + as_vector(outputs.row(i)) - target.cast<float>()) *
            (1 / float(errors.rows));
      }
      error_ += 0.02 * (as_eigen(errors).squaredNorm() * double(errors.rows) / double(errors.cols) -
                        error_);
      linear_->descend(rate, 0, through_linear_);
    }
    network_.descend(rate, classifies() ? 0.05 : 0.2, through_network_);
    as_eigen(through_network_) += as_eigen(through_linear_);
    return through_network_;
  }

  /// Whether the recent errors in signals are no less than the linear decoder's were alone.
  bool lags() const { return !classifies() && error_ >= 1; }

  /// Sets the network and the linear decoder, for features that lack the `offset` they learned on.
  void finish(const FloatMatrix& offset, Trained& trained) const {
    trained.network = network_.network();
    Layer& first = trained.network.layers.front();
    multiply(offset, first.weights, first.bias, 1.0F, 1.0F);
    if (classifies()) return;
    const Layer direct = linear_->network().layers[0];
    FloatMatrix& last_bias = trained.network.layers.back().bias;
    as_eigen(last_bias) += as_eigen(direct.bias);
    multiply(offset, direct.weights, last_bias, 1.0F, 1.0F);
    trained.network.scale_outputs(unit_);
    as_eigen(trained.linear) = unit_ * as_eigen(direct.weights).cast<double>();
  }

 private:
  bool classifies() const { return !lesson_.labels.empty(); }

  Network untrained(Index n_features, const Context& context) const {
    const Stream stream = Stream(context.seed, "projection training").at(0);
    const Index hidden = std::clamp<Index>(lesson_.inputs.rows / 64 * 16, 32, 128);
    if (classifies())
      return Network::random(std::array{n_features, hidden, lesson_.n_classes}, stream);
    Network network =
        Network::random(std::array{n_features, hidden, hidden, lesson_.targets.cols}, stream);
    network.scale_outputs(0);
    return network;
  }

  Backend& backend_;
  const Lesson& lesson_;
  double unit_;
  /// A running mean of the squared errors, in that unit.
  double error_ = 1;
  NetworkTrainer network_;
  std::optional<NetworkTrainer> linear_;
  FloatMatrix through_linear_;
  FloatMatrix through_network_;
};

}  // namespace

std::vector<double> training_noise(const Lesson& lesson, const Plan& plan) {
  std::vector<double> variances = input_scales(lesson, plan);
  for (double& value : variances) value = std::pow(plan.blur * value, 2) + lesson.noise_variance;
  return variances;
}

Trained train(const Lesson& lesson, const Matrix& start, const Plan& plan, Index n_steps,
              const Context& context) {
  const std::vector<double> noise = training_noise(lesson, plan);
  Trained trained{.encoder = whitened_encoder(lesson, start, plan, context)};
  // Features that never move are found once, and turned so that their noise is independent.
  const Eigenpairs noise_axes = symmetric_eigen(feature_noise(trained.encoder, noise, context));
  if (!plan.moves_projections && plan.with_network) {
    trained.encoder = product(context, trained.encoder, transpose(noise_axes.vectors));
  }
  if (lesson.labels.empty()) trained.linear = linear_decoder(lesson, trained.encoder, context);
  if (!plan.with_network) return trained;

  const Stream stream = Stream(context.seed, "projection training").at(1);
  const Index n_features = start.rows();
  const Eigen::ArrayXd factors = as_vector(input_scales(lesson, plan)).cwiseInverse();
  const Matrix fixed =
      plan.moves_projections ? Matrix() : product(context, lesson.inputs, trained.encoder);
  NoisyBatches batches = plan.moves_projections
                             ? NoisyBatches(lesson.inputs, factors, as_vector(noise), stream)
                             : NoisyBatches(fixed, Eigen::ArrayXd::Ones(n_features),
                                            as_vector(noise_axes.values), stream);
  const Index batch_rows = std::ssize(batches.rows());
  const auto backend = make_cpu_backend(context);
  DecoderTrainer decoder(*backend, lesson, trained, batch_rows, context);
  Matrix scaled_encoder = trained.encoder;
  as_eigen(scaled_encoder).array().colwise() /= factors;
  NetworkTrainer encoder(*backend, one_layer(scaled_encoder), batch_rows);
  for (Index step = 0; step < n_steps; ++step) {
    if (step % 64 == 0) {
      report_progress(context, "training the decoder", double(step) / double(n_steps));
    }
    // Signals that are only Gaussian leave a network nothing to learn.
    if (step == trial_steps && decoder.lags()) return trained;
    const double rate = annealed(step, n_steps);
    const FloatMatrix& batch = batches.next();
    if (plan.moves_projections) {
      const MatrixView<float> features = encoder.forward(batch);
      as_eigen(features) = as_eigen(decoder.step(features, batches.rows(), rate));
      encoder.descend(encoder_rate * rate, 0);
    } else {
      decoder.step(batch, batches.rows(), rate);
    }
  }
  const Layer learned = encoder.network().layers[0];
  if (plan.moves_projections) {
    trained.encoder = Matrix(learned.weights.view());
    as_eigen(trained.encoder).array().colwise() *= factors;
  }
  // A projection has no offset, so the encoder's passes to the layers after it.
  decoder.finish(learned.bias, trained);
  return trained;
}

}  // namespace fewsense::projections
