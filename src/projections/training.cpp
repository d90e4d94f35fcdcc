#include "projections/training.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/eigen.hpp"
#include "learning/moments.hpp"
#include "projections/settings.hpp"

namespace fewsense::projections {
namespace {

/// What each input is divided by.
std::vector<double> input_scales(const TrainingSet& set, const TrainingPlan& plan) {
  const Eigen::ArrayXd variances = as_eigen(set.covariance).diagonal().array() + set.noise_variance;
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
Matrix feature_factor(const TrainingSet& set, const Matrix& encoder,
                      std::span<const double> noise_variances, const Context& context) {
  Matrix covariance = feature_noise(encoder, noise_variances, context);
  multiply(transpose(encoder), product(context, set.covariance, encoder), covariance, 1.0, 1.0);
  return factorised(std::move(covariance));
}

/// The encoder whose features are those of `start`, whitened.
Matrix whitened_encoder(const TrainingSet& set, Matrix start, const TrainingPlan& plan,
                        const Context& context) {
  solve_lower(feature_factor(set, start.transposed(), training_noise(set, plan), context), start);
  return start.transposed();
}

/// The least-squares map from the noisy features to the targets.
Matrix linear_decoder(const TrainingSet& set, const Matrix& encoder, const Context& context) {
  const std::vector<double> noise(encoder.rows(), set.noise_variance);
  Matrix linear = product(context, transpose(encoder), set.cross);
  solve_cholesky(feature_factor(set, encoder, noise, context), linear);
  return linear;
}

/// The size of the errors that the linear decoder leaves, which the network takes as its unit.
double residual_unit(const TrainingSet& set, const Trained& start, const Context& context) {
  const Matrix cross = product(context, transpose(start.encoder), set.cross);
  const double explained = as_vector(cross).dot(as_vector(start.linear));
  const double left = std::max(set.target_variance - explained, 1e-6 * set.target_variance);
  return left > 0 ? std::sqrt(left / double(set.targets.cols)) : 1;
}

Network one_layer(const Matrix& weights, double factor = 1) {
  Network network{{{FloatMatrix(weights.view()), FloatMatrix(1, weights.cols())}}};
  network.scale_outputs(factor);
  return network;
}

Index wanted_units(const TrainingSet& set) {
  return std::clamp<Index>(set.inputs.rows / 64 * 16, settings.least_hidden, settings.most_hidden);
}

/// Those in each of a signal's two hidden layers, or 0 if there is no room for them.
Index signal_units(const TrainingSet& set, Index n_features) {
  Index hidden = wanted_units(set);
  while (hidden > 0 && units_within(set.room - layer_bytes(hidden, hidden), hidden, n_features,
                                    set.targets.cols) < hidden)
    --hidden;
  return hidden < settings.least_hidden / 2 ? 0 : hidden;
}

Network untrained_decoder(const TrainingSet& set, Index n_features, const Context& context) {
  const Stream stream = Stream(context.seed, "projection training").at(0);
  if (!set.labels.empty()) {
    return Network::random(widths_within(set.room, n_features, wanted_units(set), set.n_classes),
                           stream);
  }
  const Index hidden = signal_units(set, n_features);
  Network network =
      Network::random(std::array{n_features, hidden, hidden, set.targets.cols}, stream);
  network.scale_outputs(0);
  return network;
}

/// For signals: the linear decoder, which learns the same error as the network, and so follows
/// projections that move. Both work in units of the error that it had alone.
class LinearPart {
 public:
  LinearPart(Backend& backend, const TrainingSet& set, const Trained& start, Index batch_rows,
             const Context& context)
      : targets_(set.targets),
        unit_(residual_unit(set, start, context)),
        trainer_(backend, one_layer(start.linear, 1 / unit_), batch_rows),
        gradient_(batch_rows, start.encoder.cols()) {}

  /// Replaces the network's outputs with the gradient for both.
  void find_gradient(MatrixView<const float> features, std::span<const std::int32_t> rows,
                     MatrixView<float> outputs) {
    const MatrixView<float> errors = trainer_.forward(features);
    for (Index i = 0; i < errors.rows; ++i) {
      const auto target = as_vector(targets_.row(rows[i])) * (1 / unit_);
      as_vector(outputs.row(i)) = as_vector(errors.row(i)) =
          (as_vector(errors.row(i)) + as_vector(outputs.row(i)) - target.cast<float>()) *
          (1 / float(errors.rows));
    }
    const double error = as_eigen(errors).squaredNorm() * double(errors.rows) / double(errors.cols);
    recent_error_ += 0.02 * (error - recent_error_);
  }

  /// Returns the gradient for the features.
  const FloatMatrix& descend(double rate) {
    trainer_.descend(rate, 0, gradient_);
    return gradient_;
  }

  /// Whether the recent errors are as far below those of the linear decoder alone as learning the
  /// rows by heart would take them, and no further.
  bool lags(Index n_draws) const {
    const double passes = double(n_draws) / double(targets_.rows);
    return recent_error_ >=
           1 - std::min(settings.most_memorised, settings.memorised_in_a_pass * passes);
  }

  /// Moves its bias into the network, for features that lack the `offset` that it learned on.
  void finish(const FloatMatrix& offset, Trained& trained) const {
    const Layer direct = trainer_.network().layers[0];
    FloatMatrix& last_bias = trained.network.layers.back().bias;
    as_eigen(last_bias) += as_eigen(direct.bias);
    multiply(offset, direct.weights, last_bias, 1.0F, 1.0F);
    trained.network.scale_outputs(unit_);
    as_eigen(trained.linear) = unit_ * as_eigen(direct.weights).cast<double>();
  }

 private:
  MatrixView<const double> targets_;
  double unit_;
  double recent_error_ = 1;
  NetworkTrainer trainer_;
  FloatMatrix gradient_;
};

/// Batches of the inputs, scaled by `factors`, for an encoder that moves.
NoisyBatches input_batches(const TrainingSet& set, const Eigen::ArrayXd& factors,
                           std::span<const double> noise, Stream stream) {
  FloatMatrix scaled = FloatMatrix::unset(set.inputs.rows, set.inputs.cols);
  as_eigen(scaled) = (as_eigen(set.inputs).array().rowwise() * factors.transpose()).cast<float>();
  std::vector<double> deviations(noise.size());
  as_vector(deviations) = as_vector(noise).array().sqrt() * factors;
  return {std::move(scaled), deviations, stream};
}

/// Features that never move are found once. Turns the encoder so that their noise is independent.
NoisyBatches feature_batches(const TrainingSet& set, Matrix& encoder, std::span<const double> noise,
                             Stream stream, const Context& context) {
  Eigenpairs axes = symmetric_eigen(feature_noise(encoder, noise, context));
  encoder = product(context, encoder, transpose(axes.vectors));
  as_vector(axes.values) = as_vector(axes.values).cwiseMax(0.0).cwiseSqrt();
  return {FloatMatrix(product(context, set.inputs, encoder).view()), axes.values, stream};
}

}  // namespace

std::vector<double> training_noise(const TrainingSet& set, const TrainingPlan& plan) {
  std::vector<double> variances = input_scales(set, plan);
  for (double& value : variances) value = std::pow(plan.jitter * value, 2) + set.noise_variance;
  return variances;
}

Trained train(const TrainingSet& set, const Matrix& start, const TrainingPlan& plan, Index n_steps,
              const Context& context) {
  const std::vector<double> noise = training_noise(set, plan);
  Trained trained{.encoder = whitened_encoder(set, start, plan, context)};
  if (!plan.with_network || (set.labels.empty() && signal_units(set, start.rows()) == 0)) {
    trained.linear = linear_decoder(set, trained.encoder, context);
    return trained;
  }
  const Stream stream = Stream(context.seed, "projection training").at(1);
  const Eigen::ArrayXd factors = as_vector(input_scales(set, plan)).cwiseInverse();
  NoisyBatches batches = plan.moves_projections
                             ? input_batches(set, factors, noise, stream)
                             : feature_batches(set, trained.encoder, noise, stream, context);
  const Index n_features = start.rows();
  const Index batch_rows = batches.batch_rows();
  const auto backend = make_cpu_backend(context);
  NetworkTrainer decoder(*backend, untrained_decoder(set, n_features, context), batch_rows);
  std::optional<NetworkTrainer> encoder;
  if (plan.moves_projections) {
    Matrix scaled = trained.encoder;
    as_eigen(scaled).array().colwise() /= factors;
    encoder.emplace(*backend, one_layer(scaled), batch_rows);
  }
  std::optional<LinearPart> linear;
  if (set.labels.empty()) {
    trained.linear = linear_decoder(set, trained.encoder, context);
    linear.emplace(*backend, set, trained, batch_rows, context);
  }

  TrainingSchedule schedule = linear ? settings.for_signals : settings.for_classes;
  schedule.steps = n_steps;
  MatrixView<const float> features;
  MatrixView<float> encoded;
  FloatMatrix gradient(batch_rows, n_features);
  const auto next_batch = [&] {
    const FloatMatrix& batch = batches.next();
    if (encoder) encoded = encoder->forward(batch);
    return features = encoder ? MatrixView<const float>(encoded) : batch.view();
  };
  const auto loss_gradient = [&](MatrixView<float> outputs) {
    if (linear) return linear->find_gradient(features, batches.rows(), outputs);
    backend->run(CrossEntropyGradient{outputs.rows, outputs.cols, batches.rows().data(),
                                      set.labels.data(), outputs.data});
  };
  const auto after = [&](Index step, double annealing) {
    if (linear) as_eigen(gradient) += as_eigen(linear->descend(schedule.learning_rate * annealing));
    if (encoder) {
      as_eigen(encoded) = as_eigen(gradient);
      encoder->descend(settings.encoder_rate * annealing, 0);
    }
    return !(step == settings.pilot_steps && linear && linear->lags(step * batch_rows));
  };
  if (!decoder.train(schedule, {next_batch, loss_gradient, gradient, after}, context))
    return trained;

  // A projection has no offset, so the encoder's passes to the layers after it.
  FloatMatrix offset(1, n_features);
  if (encoder) {
    const Layer learned = encoder->network().layers[0];
    offset = learned.bias;
    trained.encoder = Matrix(learned.weights.view());
    as_eigen(trained.encoder).array().colwise() *= factors;
  }
  trained.network = decoder.network();
  Layer& first = trained.network.layers.front();
  multiply(offset, first.weights, first.bias, 1.0F, 1.0F);
  if (linear) linear->finish(offset, trained);
  return trained;
}

}  // namespace fewsense::projections
