#include "cascade/sensor_training.hpp"

#include <algorithm>
#include <cmath>

#include "cascade/sensor_settings.hpp"
#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "kernels/vector_math.hpp"
#include "learning/moments.hpp"
#include "learning/sampling.hpp"
#include "sensors/problem.hpp"

namespace fewsense::cascade {
namespace {

/// One bundle for each device, the cheapest first and otherwise in the design's order.
std::vector<Bundle> devices_of(const Design& fixed) {
  const SensorSummary& summary = fixed.summary.sensors;
  std::vector<Bundle> devices;
  for (Index sensor = 0; sensor < fixed.n_readings(); ++sensor) {
    const bool is_first = sensor == 0 || summary.devices.empty() ||
                          summary.devices[sensor] != summary.devices[sensor - 1];
    if (is_first) devices.emplace_back();
    devices.back().sensors.push_back(sensor);
    devices.back().cost += summary.costs.empty() ? double(is_first) : summary.costs[sensor];
  }
  std::ranges::stable_sort(devices, {}, &Bundle::cost);
  return devices;
}

/// NaN is left out.
Standardiser standardiser_of(const Matrix& values, const Context& context) {
  CentredData data(values, context);
  sensors::normalise(data, sensors::Units::own);
  return {data.mean(), data.scale()};
}

/// With 0 where a reading is missing.
Matrix standardised(const Matrix& readings, const Policy& policy) {
  Matrix standard = readings;
  for (Index i = 0; i < standard.rows(); ++i) {
    for (Index j = 0; j < standard.cols(); ++j) {
      standard(i, j) = std::isnan(standard(i, j)) ? 0 : policy.standardised(j, standard(i, j));
    }
  }
  return standard;
}

/// Each missing cell takes a live one's value, which leaves its column's quantiles as they were.
Matrix without_gaps(Matrix readings) {
  for (Index j = 0; j < readings.cols(); ++j) {
    double latest = 0;
    for (Index i = 0; i < readings.rows(); ++i) {
      if (!std::isnan(readings(i, j))) latest = readings(i, j);
    }
    for (Index i = 0; i < readings.rows(); ++i) {
      latest = readings(i, j) = std::isnan(readings(i, j)) ? latest : readings(i, j);
    }
  }
  return readings;
}

/// Draws the strata's means towards a straight line in their targets, by James and Stein's rule.
/// Otherwise chance would make every sensor seem to tell the strata apart.
void smooth_means(const Samples& train, ClassGaussians& gaussians, const Context& context) {
  const Matrix targets = outputs_of(standardiser_of(train.targets, context), train.targets);
  const Index n_strata = gaussians.n_classes();
  Matrix centres(n_strata, targets.cols());
  Eigen::ArrayXd sizes = Eigen::ArrayXd::Constant(n_strata, 1e-9);
  for (Index row = 0; row < targets.rows(); ++row) {
    as_vector(centres.row(train.labels[row])) += as_vector(targets.row(row));
    sizes[train.labels[row]] += 1;
  }
  Matrix slopes = product(context, transpose(centres), gaussians.means);
  const Matrix sums = centres;
  as_eigen(centres).array().colwise() /= sizes;
  Matrix gram = product(context, transpose(sums), centres);
  as_eigen(gram).diagonal().array() += 1;
  solve_cholesky(factorised(std::move(gram)), slopes);
  const Matrix line = product(context, centres, slopes);
  const Matrix covariance = gaussians.mean_covariance();
  for (Index j = 0; j < line.cols(); ++j) {
    const Eigen::ArrayXd misses = as_eigen(gaussians.means).col(j) - as_eigen(line).col(j);
    const double chance = double(n_strata) * covariance(j, j);
    as_eigen(gaussians.means).col(j).array() -=
        chance / std::max(chance, (sizes * misses.square()).sum()) * misses;
  }
}

/// inputs x inputs: whitens the variation within classes, and scales the result to unit variance.
Matrix input_whitening(const Matrix& readings, const Policy& policy, const Context& context) {
  const Index size = policy.n_sensors();
  Eigenpairs pairs = symmetric_eigen(policy.gaussians.mean_covariance());
  as_eigen(pairs.vectors).array().colwise() *= as_vector(pairs.values).array().max(1e-9).rsqrt();
  const Matrix whitened =
      product(context, standardised(readings, policy), transpose(pairs.vectors));
  const double spread = std::sqrt(as_eigen(whitened).squaredNorm() / double(whitened.size()));
  Matrix whitening(size + 1, size + 1);
  as_eigen(whitening).topLeftCorner(size, size) =
      as_eigen(pairs.vectors).transpose() / (spread > 0 ? spread : 1);
  whitening(size, size) = settings.share_input_scale;
  return whitening;
}

/// The network's whitened inputs at checkpoints along the training rows' episodes, and their rows.
struct TrainingSet {
  FloatMatrix inputs;
  std::vector<Index> rows;
};

TrainingSet training_set(const Policy& policy, const Matrix& readings, const Matrix& whitening,
                         const Context& context) {
  const Index n_rows = readings.rows();
  const Index repeats =
      std::clamp<Index>(settings.least_episodes / n_rows, 1, settings.most_repeats);
  const Index n_episodes = std::min(
      {n_rows * repeats, settings.most_episodes, settings.most_cells / 2 / whitening.rows()});
  const auto checkpoints = Checkpoints::along(policy, settings.checkpoints_per_episode);
  const std::vector<Index> order =
      permutation(n_rows, Random(Stream(context.seed, "episode rows")));
  TrainingSet set{FloatMatrix(n_episodes * checkpoints.n_bands, whitening.rows()),
                  std::vector<Index>(n_episodes * checkpoints.n_bands)};
  const auto sample_of = [&](Index index, Random& random) {
    const auto row = readings.row(order[index % n_rows]);
    std::vector<double> sample(row.begin(), row.end());
    for (double& reading : sample) {
      if (index >= n_rows && random.uniform() < settings.dead_share) reading = NAN;
    }
    return sample;
  };
  run_episodes(policy, n_episodes, checkpoints, 0, context, sample_of,
               [&](Index index, Index band, Episode& episode, auto) {
                 const Index at = index * checkpoints.n_bands + band;
                 set.rows[at] = order[index % n_rows];
                 as_vector(set.inputs.row(at)) = as_vector(episode.network_inputs()).cast<float>();
               });
  const FloatMatrix factor(whitening.view());
  parallel_blocks(context, set.inputs.rows(), 512, [&](Index begin, Index end) {
    const MatrixView<float> block = set.inputs.view().row_range(begin, end);
    multiply(FloatMatrix(block).view(), factor.view(), block);
  });
  return set;
}

/// The answers that the network is taught: rows x classes, or rows x standardised values and then
/// the true targets.
FloatMatrix taught_answers(const Samples& train, const SensorModel& model, bool balanced) {
  if (model.targets) {
    const Matrix truth = outputs_of(*model.targets, train.targets);
    Matrix fixed = outputs_of(*model.targets, train.fixed_answers);
    // A constant target's scale would blow up the rounding of its answer.
    as_eigen(fixed) = (as_eigen(fixed).array().abs() < 1e6).select(as_eigen(fixed), 0.0);
    constexpr double share = settings.target_distillation;
    FloatMatrix both(truth.rows(), 2 * truth.cols());
    as_eigen(both) << (share * as_eigen(fixed) + (1 - share) * as_eigen(truth)).cast<float>(),
        as_eigen(truth).cast<float>();
    return both;
  }
  FloatMatrix soft(train.fixed_answers.view());
  // The probabilities of a balanced design are not on the labels' scale.
  const float share = balanced ? 0.0F : settings.class_distillation;
  as_eigen(soft) *= share;
  for (Index row = 0; row < soft.rows(); ++row) soft(row, train.labels[row]) += 1 - share;
  return soft;
}

/// Least squares for the values, and for the logs of their variances the Gaussian likelihood. If
/// that also weighed the values, the rows with large errors would hardly be learnt.
void set_regression_gradient(std::span<float> outputs, std::span<const float> taught) {
  constexpr double variance_weight = 0.05;
  constexpr double greatest_surprise = 25;
  const std::size_t n_targets = outputs.size() / 2;
  for (std::size_t i = 0; i < n_targets; ++i) {
    const double error = outputs[i] - taught[n_targets + i];
    outputs[i] -= taught[i];
    float& log_variance = outputs[n_targets + i];
    const double surprise = error * error / variance_of(log_variance);
    log_variance = float(variance_weight * (1 - std::min(surprise, greatest_surprise)));
  }
}

}  // namespace

std::vector<int> strata_of(const Matrix& targets) {
  const Matrix standard = outputs_of(standardiser_of(targets, {.n_threads = 1}), targets);
  const Index n = targets.rows();
  std::vector<Index> rows = index_range(n);
  Index n_strata = 1;
  // Each round halves every stratum along the target that varies most in it.
  do {
    for (Index stratum = 0; stratum < n_strata; ++stratum) {
      const std::span own(rows.data() + stratum * n / n_strata,
                          rows.data() + (stratum + 1) * n / n_strata);
      Matrix centred = take_rows(standard, own);
      centre_columns(centred);
      Index widest = 0;
      as_eigen(centred).colwise().squaredNorm().maxCoeff(&widest);
      std::ranges::stable_sort(own, {}, [&](Index row) { return standard(row, widest); });
    }
    n_strata *= 2;
  } while (n_strata < settings.most_strata && 2 * n_strata * settings.least_stratum_rows <= n);
  // Rows with the same targets stay together, or their order in the table would become a class.
  std::vector<int> strata(n);
  for (Index i = 0, stratum = -1, next = 0; i < n; ++i) {
    if (i == 0 ||
        (i >= next && !std::ranges::equal(targets.row(rows[i]), targets.row(rows[i - 1])))) {
      ++stratum;
      next = (i * n_strata / n + 1) * n / n_strata;
      if (next <= i) next += n / n_strata;
    }
    strata[rows[i]] = int(stratum);
  }
  return strata;
}

std::vector<Bundle> bundles_for(const Design& fixed, const CascadeOptions& options) {
  const std::vector<Bundle> devices = devices_of(fixed);
  const Policy cap{devices, options.max_cost};
  const double cheapest = devices.front().cost + options.switch_cost;
  require(cap.affords(cheapest), "max_cost is ", options.max_cost.value_or(0),
          ", but the cheapest step costs ", cheapest);
  double in_one_step = options.switch_cost;
  for (const Bundle& device : devices) in_one_step += device.cost;
  // Bundles grow until their switches leave room for every sensor, if the cap ever can.
  for (Index least = block_count(cap.horizon(), settings.most_run_steps);; ++least) {
    std::vector<Bundle> bundles;
    Index n_bundled = 0;
    for (const Bundle& device : devices) {
      const bool is_full =
          bundles.empty() || !cap.affords(bundles.back().cost + device.cost) ||
          (n_bundled >= least &&
           bundles.back().cost >= (1 + settings.switches_in_bundle) * options.switch_cost);
      if (is_full) bundles.push_back({.cost = options.switch_cost});
      n_bundled = is_full ? 1 : n_bundled + 1;
      std::ranges::copy(device.sensors, std::back_inserter(bundles.back().sensors));
      bundles.back().cost += device.cost;
    }
    const double further_switches = options.switch_cost * double(bundles.size() - 1);
    if (!cap.affords(in_one_step) || cap.affords(in_one_step + further_switches)) return bundles;
  }
}

void fit_policy(const Samples& train, Index n_classes, PolicyChoice choice, Policy& policy,
                const Context& context) {
  policy.normal_scores.reset();
  if (choice.on_normal_scores)
    policy.normal_scores = NormalScores::fit(without_gaps(train.readings));
  policy.standardiser = standardiser_of(
      policy.normal_scores ? outputs_of(*policy.normal_scores, train.readings) : train.readings,
      context);
  policy.gaussians = ClassGaussians::fit(standardised(train.readings, policy), train.labels,
                                         n_classes, choice.share_covariance, context);
  if (!train.targets.empty()) smooth_means(train, policy.gaussians, context);
  policy.latent_share = choice.latent_share;
  if (choice.latent_share == 0) {
    policy.latent_classes.reset();
  } else if (!policy.latent_classes) {
    policy.latent_classes = LatentClasses::fit(train.readings, train.labels, n_classes, context);
  }
}

Checkpoints Checkpoints::along(const Policy& policy, Index n_bands) {
  const bool is_capped = policy.horizon() < std::ssize(policy.bundles);
  return {n_bands, policy.horizon(), is_capped ? settings.capped_power : settings.uncapped_power};
}

Index Checkpoints::step_at(double position) const {
  const double share = std::pow(position / double(n_bands), power);
  return std::min(horizon, 1 + Index(share * double(horizon)));
}

void train_network(const Samples& train, bool balanced, SensorModel& model,
                   const Context& context) {
  if (!train.targets.empty()) {
    model.targets = standardiser_of(train.targets, context);
    std::ranges::replace(model.targets->scale, 0.0, constant_scale);
  }
  const Matrix whitening = input_whitening(train.readings, model.policy, context);
  TrainingSet set = training_set(model.policy, train.readings, whitening, context);
  const FloatMatrix taught = taught_answers(train, model, balanced);

  const Stream stream(context.seed, "cascade network");
  const std::vector<double> noise(
      whitening.rows(), model.targets ? settings.target_input_noise : settings.class_input_noise);
  NoisyBatches batches(std::move(set.inputs), noise, stream.at(1));
  const std::array widths{
      batches.width(),
      std::clamp(taught.rows() / 64 * 16, settings.least_hidden, settings.most_hidden),
      taught.cols()};
  const auto backend = make_cpu_backend(context);
  NetworkTrainer trainer(*backend, Network::random(widths, stream.at(0)), batches.batch_rows());
  const auto loss_gradient = [&](MatrixView<float> outputs) {
    if (!model.targets) softmax_rows(outputs);
    for (Index i = 0; i < outputs.rows; ++i) {
      const auto wanted = taught.row(set.rows[batches.rows()[i]]);
      auto row = as_vector(outputs.row(i));
      if (model.targets) {
        set_regression_gradient(outputs.row(i), wanted);
      } else {
        // The floor keeps subnormal numbers, which are slow, out of the products that follow.
        row = row.cwiseMax(1e-12F) - as_vector(wanted).cwiseMax(2e-12F);
      }
      row /= float(outputs.rows);
    }
  };
  trainer.train({.stage = "learning to answer early",
                 .steps = std::clamp(taught.rows(), settings.least_steps, settings.most_steps),
                 .weight_decay = settings.weight_decay},
                {[&] { return batches.next().view(); }, loss_gradient}, context);
  model.network = trainer.network();
  FloatMatrix& first = model.network.layers.front().weights;
  first = FloatMatrix(product(context, whitening, Matrix(first.view())).view());
}

}  // namespace fewsense::cascade
