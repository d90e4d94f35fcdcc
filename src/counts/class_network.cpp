#include "counts/class_network.hpp"

#include <algorithm>

#include "core/eigen.hpp"
#include "core/examples.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "counts/assay.hpp"
#include "counts/settings.hpp"
#include "learning/calibration.hpp"
#include "learning/sampling.hpp"
#include "pipeline/decoder_size.hpp"

namespace fewsense::counts {
namespace {

Matrix features_of(MatrixView<const float> readings, const CountShares& shares,
                   std::span<double> evidence = {}) {
  Matrix features(readings.rows, shares.n_outputs());
  Matrix workspace(readings.rows, shares.workspace_size());
  shares.apply(log_counts(readings, shares.most_total), features, workspace, evidence);
  return features;
}

CountShares known_totals(const FloatMatrix& readings) {
  std::vector<double> totals(readings.rows());
  as_vector(totals) = as_eigen(readings).cast<double>().rowwise().sum();
  // Where nearly every row reads nothing, those that read something must not be scaled to nothing.
  return {readings.cols(), quantile(totals, settings.least_total_quantile),
          std::max(quantile(totals, settings.most_total_quantile), double(readings.cols()))};
}

/// Standardises the columns in place, and returns how.
Standardiser standardise(FloatMatrix& table) {
  Standardiser map{std::vector<double>(table.cols()), std::vector<double>(table.cols())};
  auto mean = as_vector(map.mean).array();
  auto scale = as_vector(map.scale).array();
  const auto row = [&](Index i) { return as_vector(table.row(i)).array().cast<double>(); };
  for (Index i = 0; i < table.rows(); ++i) mean += row(i);
  mean /= double(table.rows());
  for (Index i = 0; i < table.rows(); ++i) scale += (row(i) - mean).square();
  scale = (scale / double(table.rows()) + 1e-9).rsqrt();
  for (Index i = 0; i < table.rows(); ++i) {
    as_vector(table.row(i)) = ((row(i) - mean) * scale).cast<float>();
  }
  return map;
}

}  // namespace

Matrix log_counts(MatrixView<const float> readings, double most_total) {
  Matrix logs(readings);
  LogCounts{readings.cols, most_total}.apply(logs, logs, {});
  return logs;
}

ClassNetwork ClassNetwork::train(const Examples& all, const ByteMatrix& masks,
                                 std::span<const double> spreads, Index room,
                                 const Context& context) {
  const Stream stream(context.seed, "decoder");
  const Index n_classes = std::ssize(class_names(all));
  const Index width = masks.rows() + 1;
  const Index n_steps =
      std::clamp(settings.decoder_passes * all.rows.rows() / settings.decoder_batch,
                 settings.least_steps, settings.most_decoder_steps);
  const Index most_copies = std::min(n_steps * settings.decoder_batch / settings.uses_of_a_copy,
                                     settings.most_copied_readings / width);
  const Examples examples = sample_examples(all, most_copies, context.seed);
  const Index n_rows = examples.rows.rows();
  const Assay assay(examples.rows, masks, spreads);
  const Index n_copies =
      n_rows * std::max<Index>(1, std::min(most_copies, assay.affordable_copies()) / n_rows);

  FloatMatrix table = assay.read(varied_depths(n_copies, stream.at(0)), stream.at(1), context);
  const CountShares shares = known_totals(table);
  FloatMatrix features = FloatMatrix::unset(n_copies, width);
  parallel_blocks(context, n_copies, 256, [&](Index begin, Index end) {
    as_eigen(features).middleRows(begin, end - begin) =
        as_eigen(features_of(table.view().row_range(begin, end), shares)).cast<float>();
  });
  table = std::move(features);
  const Standardiser standardiser = standardise(table);

  NoisyBatches batches(std::move(table), std::vector<double>(width), stream.at(2),
                       settings.decoder_batch);
  const Index n_units = padded(hidden_units(settings.decoder_units, width, n_classes));
  const double decay = weight_decay(width, n_rows);
  Network network = train_classifier(
      batches, take_labels(examples.labels, index_range(n_rows), n_copies),
      Network::random(widths_within(room, width, n_units, n_classes), stream.at(3)),
      {"training the decoder", n_steps, settings.decoder_rate, decay}, context);

  // The standardising moves into the first layer, and the priors out of the last.
  auto& [weights, bias] = network.layers.front();
  for (Index i = 0; i < width; ++i) {
    as_vector(weights.row(i)) *= float(standardiser.scale[i]);
    as_vector(bias.row(0)) -= float(standardiser.mean[i]) * as_vector(weights.row(i));
  }
  as_vector(network.layers.back().bias.row(0)) -=
      as_vector(class_log_priors(examples.labels, n_classes)).cast<float>();
  return {shares, std::move(network)};
}

Matrix ClassNetwork::scores(MatrixView<const float> readings, std::vector<double>& totals) const {
  std::vector<double> evidence(readings.rows, 1);
  Matrix result = outputs_of(network, features_of(readings, shares, evidence));
  as_eigen(result).array().colwise() *= as_vector(evidence).array();
  totals.resize(readings.rows);
  as_vector(totals) = as_eigen(readings)
                          .cast<double>()
                          .rowwise()
                          .sum()
                          .cwiseMax(shares.least_total)
                          .cwiseMin(shares.most_total);
  return result;
}

}  // namespace fewsense::counts
