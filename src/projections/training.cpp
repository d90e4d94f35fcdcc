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
constexpr double network_rate = 0.01;
constexpr double encoder_rate = 0.003;
constexpr double network_decay = 0.05;

/// What each input is divided by.
std::vector<double> input_scales(const Lesson& lesson, const Plan& plan) {
  const Eigen::ArrayXd variances =
      as_eigen(lesson.inputs).colwise().squaredNorm().transpose().array() /
          double(lesson.inputs.rows()) +
      lesson.noise_variance;
  const Eigen::ArrayXd scales = variances.pow(plan.whitening);
  std::vector<double> normalised(scales.size());
  as_vector(normalised) = scales * std::sqrt((variances / scales.square()).mean());
  return normalised;
}

/// The factor of the covariance of the features, when the inputs have the given noise.
Matrix feature_factor(const Matrix& features, const Matrix& encoder,
                      std::span<const double> noise_variances, const Context& context) {
  Matrix covariance = second_moments(features, context);
  Matrix noisy = encoder;
  as_eigen(noisy).array().colwise() *= as_vector(noise_variances).array();
  multiply(transpose(encoder), noisy, covariance, 1.0, 1.0);
  return factorised(std::move(covariance));
}

/// The encoder whose features are those of `start`, whitened.
Matrix whitened_encoder(const Lesson& lesson, const Matrix& start, const Plan& plan,
                        const Context& context) {
  const Matrix encoder = start.transposed();
  Matrix whitened = start;
  solve_lower(feature_factor(product(context, lesson.inputs, encoder), encoder,
                             training_noise(lesson, plan), context),
              whitened);
  return whitened.transposed();
}

/// The least-squares map from the noisy features to the targets.
Matrix linear_decoder(const Lesson& lesson, const Matrix& encoder, const Context& context) {
  const Matrix features = product(context, lesson.inputs, encoder);
  const std::vector<double> noise(encoder.rows(), lesson.noise_variance);
  Matrix linear(encoder.cols(), lesson.targets.cols());
  multiply(context, transpose(features), lesson.targets, linear, 1 / double(features.rows()));
  solve_cholesky(feature_factor(features, encoder, noise, context), linear);
  return linear;
}

Network one_layer(const Matrix& weights) {
  return {{{FloatMatrix(weights.view()), FloatMatrix(1, weights.cols())}}};
}

/// Random rows of the scaled inputs, with noise.
class NoisyBatches {
 public:
  NoisyBatches(const Lesson& lesson, const Plan& plan, std::span<const double> scales,
               Stream stream)
      : inputs_(lesson.inputs),
        factors_(as_vector(scales).cwiseInverse()),
        spreads_((as_vector(training_noise(lesson, plan)).cwiseSqrt().cwiseProduct(factors_))
                     .cast<float>()),
        random_(stream),
        normals_(inputs_.cols(), random_),
        rows_(std::min(most_batch_rows, 2 * inputs_.rows())),
        batch_(std::ssize(rows_), inputs_.cols()) {}

  const FloatMatrix& next() {
    for (Index i = 0; i < batch_.rows(); ++i) {
      rows_[i] = std::int32_t(random_.below(inputs_.rows()));
      const auto noise = normals_.row(random_);
      as_vector(batch_.row(i)) =
          as_vector(inputs_.row(rows_[i])).cwiseProduct(factors_).cast<float>() +
          as_vector(noise).cwiseProduct(spreads_);
    }
    return batch_;
  }
  const std::vector<std::int32_t>& rows() const { return rows_; }

 private:
  const Matrix& inputs_;
  Eigen::VectorXd factors_;
  Eigen::VectorXf spreads_;
  Random random_;
  NormalPool normals_;
  std::vector<std::int32_t> rows_;
  FloatMatrix batch_;
};

/// The size of the errors that the linear decoder leaves, which the network takes as its unit.
double residual_unit(const Lesson& lesson, const Trained& start, const Context& context) {
  Matrix residuals = lesson.targets;
  multiply(context, product(context, lesson.inputs, start.encoder), start.linear, residuals, -1.0,
           1.0);
  const double mean_square =
      (as_eigen(residuals).squaredNorm() + 1e-6 * as_eigen(lesson.targets).squaredNorm()) /
      double(residuals.size());
  return mean_square > 0 ? std::sqrt(mean_square) : 1;
}

}  // namespace

std::vector<double> training_noise(const Lesson& lesson, const Plan& plan) {
  std::vector<double> variances = input_scales(lesson, plan);
  for (double& value : variances) value = std::pow(plan.blur * value, 2) + lesson.noise_variance;
  return variances;
}

Trained train(const Lesson& lesson, const Matrix& start, const Plan& plan, const Context& context) {
  const bool classifies = !lesson.labels.empty();
  Trained trained{.encoder = whitened_encoder(lesson, start, plan, context)};
  if (!classifies) trained.linear = linear_decoder(lesson, trained.encoder, context);
  if (!plan.with_network) return trained;

  const Stream stream(context.seed, "projection training");
  const Index n_features = start.rows();
  const Index n_outputs = classifies ? lesson.n_classes : lesson.targets.cols();
  const Index hidden = std::clamp<Index>(lesson.inputs.rows() / 64 * 16, 32, 128);
  Network network = Network::random(classifies ? std::vector{n_features, hidden, n_outputs}
                                               : std::vector{n_features, hidden, hidden, n_outputs},
                                    stream.at(0));
  const double unit = classifies ? 1 : residual_unit(lesson, trained, context);
  if (!classifies) network.scale_outputs(0);

  const std::vector<double> scales = input_scales(lesson, plan);
  NoisyBatches batches(lesson, plan, scales, stream.at(1));
  const Index n = std::ssize(batches.rows());
  const auto backend = make_cpu_backend(context);
  Matrix scaled_encoder = trained.encoder;
  as_eigen(scaled_encoder).array().colwise() *= as_vector(scales).array();
  NetworkTrainer encoder(*backend, one_layer(scaled_encoder), n);
  NetworkTrainer decoder(*backend, network, n);
  // The linear decoder learns the same error as the network, so it follows the moving projections.
  std::optional<NetworkTrainer> linear;
  if (!classifies) {
    as_eigen(trained.linear) /= unit;
    linear.emplace(*backend, one_layer(trained.linear), n);
  }

  FloatMatrix through_linear(n, n_features);
  FloatMatrix through_network(n, n_features);
  for (Index step = 0; step < lesson.steps; ++step) {
    if (step % 64 == 0) {
      report_progress(context, "training the decoder", double(step) / double(lesson.steps));
    }
    const double rate = annealed(step, lesson.steps);
    const MatrixView<float> features = encoder.forward(batches.next());
    const MatrixView<float> outputs = decoder.forward(features);
    if (classifies) {
      backend->run(CrossEntropyGradient{n, n_outputs, batches.rows().data(), lesson.labels.data(),
                                        outputs.data});
    } else {
      const MatrixView<float> errors = linear->forward(features);
      for (Index i = 0; i < n; ++i) {
        const auto target = as_vector(lesson.targets.row(batches.rows()[i])) * (1 / unit);
        as_vector(errors.row(i)) += as_vector(outputs.row(i)) - target.cast<float>();
      }
      as_eigen(outputs) = as_eigen(errors) /= float(n);
      linear->descend(network_rate * rate, 0, through_linear);
    }
    decoder.descend(network_rate * rate, network_decay, through_network);
    if (!plan.moves_projections) continue;
    as_eigen(features) = as_eigen(through_linear) + as_eigen(through_network);
    encoder.descend(encoder_rate * rate, 0);
  }

  trained.network = decoder.network();
  const Layer learned = encoder.network().layers[0];
  if (plan.moves_projections) {
    trained.encoder = Matrix(learned.weights.view());
    as_eigen(trained.encoder).array().colwise() /= as_vector(scales).array();
  }
  // A projection has no offset, so the encoder's passes to the layers after it.
  Layer& first = trained.network.layers.front();
  multiply(learned.bias, first.weights, first.bias, 1.0F, 1.0F);
  if (classifies) return trained;
  const Layer direct = linear->network().layers[0];
  FloatMatrix& last_bias = trained.network.layers.back().bias;
  as_eigen(last_bias) += as_eigen(direct.bias);
  multiply(learned.bias, direct.weights, last_bias, 1.0F, 1.0F);
  trained.network.scale_outputs(unit);
  as_eigen(trained.linear) = unit * as_eigen(direct.weights).cast<double>();
  return trained;
}

}  // namespace fewsense::projections
