#include "cascade/sensor_training.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "kernels/vector_math.hpp"
#include "learning/batches.hpp"
#include "learning/sampling.hpp"
#include "sensors/problem.hpp"

namespace fewsense::cascade {
namespace {

constexpr Index max_sensors = 1024;
constexpr Index most_stages = 128;

std::vector<Index> columns_of(const Design& fixed) {
  const Measurements& measurements = fixed.measurements;
  return measurements.kind == Measurements::Kind::sensors ? measurements.sensors
                                                          : index_range(measurements.n_columns);
}

std::vector<double> noise_of(const Design& fixed, const SensorOptions& options) {
  std::vector<double> noise;
  for (const Index column : columns_of(fixed)) {
    noise.push_back(options.noise.empty() ? 0
                                          : options.noise[options.noise.size() == 1 ? 0 : column]);
  }
  return noise;
}

/// One stage for each device, the cheapest first and otherwise in the design's order.
std::vector<Stage> device_stages(const Design& fixed) {
  std::vector<Stage> devices;
  for (Index sensor = 0; sensor < fixed.n_readings(); ++sensor) {
    const SensorSummary& summary = fixed.summary.sensors;
    const bool is_first = sensor == 0 || summary.devices.empty() ||
                          summary.devices[sensor] != summary.devices[sensor - 1];
    if (is_first) devices.emplace_back();
    devices.back().sensors.push_back(sensor);
    devices.back().cost += summary.costs.empty() ? double(is_first) : summary.costs[sensor];
  }
  std::ranges::stable_sort(devices, {}, &Stage::cost);
  return devices;
}

/// Devices are bundled until they cost twice the switch, and further if they are very many.
std::vector<Stage> stages_for(const Design& fixed, const CascadeOptions& options) {
  const std::vector<Stage> devices = device_stages(fixed);
  const double cap = options.max_cost.value_or(std::numeric_limits<double>::infinity());
  const double cheapest = devices.front().cost + options.switch_cost;
  require(cheapest <= cap, "max_cost is ", cap, ", but the cheapest stage costs ", cheapest);
  const Index least_devices = block_count(std::ssize(devices), most_stages);
  std::vector<Stage> stages;
  Index n_bundled = 0;
  for (const Stage& device : devices) {
    const bool is_full =
        stages.empty() || stages.back().cost + device.cost > cap ||
        (n_bundled >= least_devices && stages.back().cost >= 3 * options.switch_cost);
    if (is_full) stages.push_back({.cost = options.switch_cost});
    n_bundled = is_full ? 1 : n_bundled + 1;
    Stage& stage = stages.back();
    stage.sensors.insert(stage.sensors.end(), device.sensors.begin(), device.sensors.end());
    stage.cost += device.cost;
  }
  return stages;
}

/// Sets the model's means and scales, and returns the standardised readings, with 0 where missing.
Matrix standardise(const Matrix& readings, SensorModel& model, const Context& context) {
  CentredData data(readings, context);
  sensors::normalise(data, sensors::Units::own);
  model.mean = data.mean();
  model.scale = data.scale();
  return data.read_columns(index_range(data.cols()), context);
}

/// inputs x inputs: whitens the variation within classes, and scales the result to unit variance.
Matrix input_whitening(const Matrix& standard, Matrix pooled, const Context& context) {
  const Index size = pooled.rows();
  Eigenpairs pairs = symmetric_eigen(std::move(pooled));
  as_eigen(pairs.vectors).array().colwise() *= as_vector(pairs.values).array().rsqrt();
  const Matrix whitened = product(context, standard, transpose(pairs.vectors));
  const double spread = std::sqrt(as_eigen(whitened).squaredNorm() / double(whitened.size()));
  Matrix whitening(size + 1, size + 1);
  as_eigen(whitening).topLeftCorner(size, size) =
      as_eigen(pairs.vectors).transpose() / (spread > 0 ? spread : 1);
  // The share that was read must stand well above the noise that training adds.
  whitening(size, size) = 6;
  return whitening;
}

/// The network's inputs at points along the walks of the training rows.
struct Glimpses {
  FloatMatrix inputs;
  std::vector<Index> rows;
};

Glimpses take_glimpses(const SensorModel& model, const Matrix& readings, const Matrix& whitening,
                       const Context& context) {
  constexpr Index per_walk = 8;
  constexpr double dead_share = 0.02;
  const Index n_rows = readings.rows();
  const Index most_walks = std::min<Index>(12'000, 2'000'000 / whitening.rows());
  const Index n_walks = std::min(most_walks, n_rows * std::clamp<Index>(2000 / n_rows, 1, 4));
  const Stream stream(context.seed, "glimpses");
  const std::vector<Index> order = permutation(n_rows, Random(stream));
  Glimpses glimpses{FloatMatrix(n_walks * per_walk, whitening.rows()),
                    std::vector<Index>(n_walks * per_walk)};
  parallel_blocks(context, n_walks, 64, [&](Index begin, Index end) {
    std::vector<double> memory(Walk::size(model));
    Walk walk(model, memory);
    Matrix inputs((end - begin) * per_walk, whitening.rows());
    Index filled = 0;
    for (Index index = begin; index < end; ++index) {
      Random random(stream.at(index));
      const Index row = order[index % n_rows];
      std::vector<double> sample(readings.row(row).begin(), readings.row(row).end());
      // Dead sensors turn a row's repeated walks down different paths.
      for (double& reading : sample) {
        if (index >= n_rows && random.uniform() < dead_share) reading = NAN;
      }
      walk_through(walk, sample, checkpoints(std::ssize(model.stages), per_walk, random), [&] {
        glimpses.rows[begin * per_walk + filled] = row;
        std::ranges::copy(walk.inputs(), inputs.row(filled++).begin());
      });
    }
    as_eigen(glimpses.inputs).middleRows(begin * per_walk, filled) =
        as_eigen(product(context, inputs, whitening)).cast<float>();
  });
  return glimpses;
}

/// rows x classes: the label and a share of the fixed design's opinion, which tells the network
/// which rows are doubtful. The opinion of a balanced design is not on the labels' scale.
FloatMatrix soft_labels(const Design& fixed, const Matrix& readings, std::span<const int> labels,
                        bool balanced, const Context& context) {
  FloatMatrix soft(fixed.decode(readings, context).values.view());
  const float opinion = balanced ? 0.0F : 0.25F;
  as_eigen(soft) *= opinion;
  for (Index row = 0; row < soft.rows(); ++row) soft(row, labels[row]) += 1 - opinion;
  return soft;
}

Network train_on_glimpses(const Glimpses& glimpses, const FloatMatrix& soft,
                          const Context& context) {
  constexpr Index batch_rows = 128;
  constexpr float blur = 0.2F;
  const Index width = glimpses.inputs.cols();
  const Index steps = std::clamp<Index>(soft.rows(), 400, 4000);
  const Index hidden = std::clamp<Index>(soft.rows() / 64 * 16, 32, 128);
  const Stream stream(context.seed, "cascade network");
  const auto backend = make_cpu_backend(context);
  NetworkTrainer trainer(
      *backend, Network::random(std::array{width, hidden, soft.cols()}, stream.at(0)), batch_rows);
  Random random(stream.at(1));
  const NormalPool noise(width, random);
  FloatMatrix batch(batch_rows, width);
  FloatMatrix wanted(batch_rows, soft.cols());
  for (Index step = 0; step < steps; ++step) {
    if (step % 64 == 0)
      report_progress(context, "training the stages", double(step) / double(steps));
    for (Index i = 0; i < batch_rows; ++i) {
      const Index glimpse = random.below(glimpses.inputs.rows());
      as_vector(batch.row(i)) =
          as_vector(glimpses.inputs.row(glimpse)) + blur * as_vector(noise.row(random));
      std::ranges::copy(soft.row(glimpses.rows[glimpse]), wanted.row(i).begin());
    }
    const MatrixView<float> scores = trainer.forward(batch);
    softmax_rows(scores);
    // The floor keeps subnormal numbers, which are slow, out of the products that follow.
    as_eigen(scores) =
        (as_eigen(scores).cwiseMax(1e-12F) - as_eigen(wanted).cwiseMax(2e-12F)) / float(batch_rows);
    trainer.descend(0.01 * annealed(step, steps), 0.05);
  }
  return trainer.network();
}

}  // namespace

std::vector<Index> checkpoints(Index n_stages, Index count, Random& random) {
  std::vector<Index> stops;
  for (Index i = 0; i < count; ++i) {
    const double share = std::pow((double(i) + random.uniform()) / double(count), 1.5);
    stops.push_back(1 + Index(share * double(n_stages)));
  }
  return stops;
}

Matrix noisy_readings(const Design& fixed, const SensorOptions& options, const Data& rows,
                      const Context& context) {
  Matrix readings = fixed.measure(rows, context);
  if (options.noise.empty()) return readings;
  const std::vector<double> noise = noise_of(fixed, options);
  Random random(Stream(context.seed, "sensor noise").at(rows.rows()));
  for (Index i = 0; i < readings.size(); ++i) {
    readings.data()[i] += noise[i % readings.cols()] * random.normal();
  }
  return readings;
}

Draft draft_cascade(const Examples& all, const SensorClassifierOptions& fixed,
                    const CascadeOptions& options, const Context& context) {
  Draft draft{design_sensor_classifier(all, fixed, context)};
  SensorModel& model = draft.model;
  const Index n_sensors = draft.fixed.n_readings();
  require(n_sensors <= max_sensors, "the fixed design reads ", n_sensors,
          " columns, but a cascade takes at most ", max_sensors, "; lower n_sensors");
  model.columns = columns_of(draft.fixed);
  model.noise = noise_of(draft.fixed, fixed);
  model.stages = stages_for(draft.fixed, options);
  model.max_cost = options.max_cost;

  const Index enough_rows = std::min<Index>(40'000, 4'000'000 / n_sensors);
  const Examples examples = sample_examples(all, enough_rows, context.seed);
  const Matrix readings = noisy_readings(draft.fixed, fixed, examples.rows, context);
  const Matrix standard = standardise(readings, model, context);
  auto [gaussians, pooled] =
      fit_class_gaussians(standard, examples.labels, draft.fixed.n_outputs(), context);
  model.gaussians = std::move(gaussians);
  const Matrix whitening = input_whitening(standard, std::move(pooled), context);
  report_progress(context, "ordering the stages", 0);
  model.network = train_on_glimpses(
      take_glimpses(model, readings, whitening, context),
      soft_labels(draft.fixed, readings, examples.labels, fixed.balanced, context), context);
  FloatMatrix& first = model.network.layers.front().weights;
  first = FloatMatrix(product(context, whitening, Matrix(first.view())).view());
  return draft;
}

}  // namespace fewsense::cascade
