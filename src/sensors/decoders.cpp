#include "sensors/decoders.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/linalg.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/cpu/weighted_rows.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense::sensors {
namespace {

std::span<double> deviations_in_row(Answers& answers, Index row) {
  return answers.deviations.empty() ? std::span<double>() : answers.deviations.row(row);
}

/// Decodes again, one by one, the rows of a block that have a dead reading.
void redo_dead_rows(const Decoder& decoder, const Matrix& inputs, const Data& readings, Index begin,
                    Answers& answers) {
  if (!any_missing(inputs)) return;
  for (Index i = 0; i < inputs.rows(); ++i) {
    Index end = i;
    while (end < inputs.rows() && any_missing(inputs.row(end))) ++end;
    if (end > i) decoder.Decoder::decode_block(readings, begin + i, begin + end, answers);
    i = end;
  }
}

void copy_live_readings(std::span<const Index> outputs, std::span<const double> readings,
                        std::span<double> values, std::span<double> deviations) {
  for (std::size_t j = 0; j < outputs.size(); ++j) {
    if (std::isnan(readings[j])) continue;
    values[outputs[j]] = readings[j];
    if (!deviations.empty()) deviations[outputs[j]] = 0;
  }
}

Index count_dead(std::span<const double> readings) {
  return std::ranges::count_if(readings, [](double reading) { return std::isnan(reading); });
}

/// The share of a weighted sum's terms that are live, or NaN if under half are: near its mean, such
/// a sum would pass for evidence.
double live_share(std::span<const float> weights, std::span<const double> readings) {
  double n_terms = 0;
  double n_dead = 0;
  for (std::size_t j = 0; j < weights.size(); ++j) {
    n_terms += double(weights[j] != 0);
    n_dead += double(weights[j] != 0 && std::isnan(readings[j]));
  }
  return 2 * n_dead > n_terms ? NAN : 1 - n_dead / std::max(1.0, n_terms);
}

}  // namespace

void Inputs::check() const {
  require(
      std::ssize(scale) == size() && as_vector(mean).allFinite() && as_vector(scale).allFinite(),
      "the readings' means and scales do not fit together");
  imputer.check(size());
}

MatrixView<const double> Inputs::plausible(std::span<const double> readings,
                                           std::span<double> workspace) const {
  const auto inputs = take(workspace, size());
  as_vector(inputs) = (as_vector(readings) - as_vector(mean)).cwiseProduct(as_vector(scale));
  if (any_missing(inputs)) return imputer.complete(inputs, workspace);
  return {inputs.data(), 1, size()};
}

Matrix Inputs::read(const Data& readings, Index begin, Index end) const {
  Matrix inputs = Matrix::unset(end - begin, size());
  readings.read_block(begin, 0, inputs.view());
  for (Index i = 0; i < inputs.rows(); ++i) {
    for (Index j = 0; j < size(); ++j) inputs(i, j) = (inputs(i, j) - mean[j]) * scale[j];
  }
  return inputs;
}

Index ClassDecoder::workspace_size() const {
  return n_outputs() + network.workspace_size() + inputs.workspace_size();
}

bool ClassDecoder::decode_one(std::span<const double> readings, std::span<double> values,
                              std::span<double>, std::span<double> workspace) const {
  const auto chances = take(workspace, n_outputs());
  const auto hidden = take(workspace, network.workspace_size());
  const MatrixView<const double> rows = inputs.plausible(readings, workspace);
  std::ranges::fill(values, 0.0);
  for (Index i = 0; i < rows.rows; ++i) {
    network.apply(rows.row(i), chances, hidden);
    softmax(chances);
    as_vector(values) += as_vector(chances) / double(rows.rows);
  }
  return true;
}

void ClassDecoder::decode_block(const Data& readings, Index begin, Index end,
                                Answers& answers) const {
  const Matrix rows = inputs.read(readings, begin, end);
  Matrix scores = network.apply(rows);
  softmax_rows(scores.view());
  std::ranges::copy(scores, answers.values.row(begin).begin());
  redo_dead_rows(*this, rows, readings, begin, answers);
}

Record ClassDecoder::write() const { return Record::of(*this); }

void ClassDecoder::check_parts() const {
  inputs.check();
  network.check();
  require(network.n_inputs() == inputs.size(), "the network does not fit the readings");
}

Matrix KernelModel::features(MatrixView<const double> inputs) const {
  Matrix features(inputs.rows, inputs.cols + centres.rows() + 1, 1);
  as_eigen(features).leftCols(inputs.cols) = as_eigen(inputs);
  if (centres.empty()) return features;
  Matrix places(inputs.rows, inputs.cols);
  multiply(inputs, metric, places);
  const auto bumps = features.view().block(0, inputs.cols, inputs.rows, centres.rows());
  multiply(places, transpose(centres), bumps, 2.0);
  const Eigen::VectorXd centre_squares = as_eigen(centres).rowwise().squaredNorm();
  for (Index i = 0; i < inputs.rows; ++i) {
    auto exponents = as_vector(bumps.row(i)).array();
    exponents =
        (exponents - centre_squares.array() - as_vector(places.row(i)).squaredNorm()).min(0.0);
    exp_in_place(bumps.row(i));
  }
  return features;
}

Matrix KernelModel::apply(MatrixView<const double> inputs) const {
  Matrix components = Matrix::unset(inputs.rows, weights.cols());
  if (centres.empty()) {
    as_eigen(components).rowwise() = as_eigen(weights).row(inputs.cols);
    multiply(inputs, weights.view().row_range(0, inputs.cols), components, 1.0, 1.0);
  } else {
    multiply(features(inputs), weights, components);
  }
  return components;
}

void KernelModel::features(std::span<const double> inputs, std::span<double> out,
                           std::span<double> workspace) const {
  std::ranges::copy(inputs, take(out, n_inputs()).begin());
  const auto place = workspace.first(n_inputs());
  std::ranges::fill(place, 0.0);
  add_weighted_rows(inputs, metric, place);
  for (Index c = 0; c < centres.rows(); ++c) {
    out[c] = -(as_vector(centres.row(c)) - as_vector(place)).squaredNorm();
  }
  exp_in_place(out.first(centres.rows()));
  out.back() = 1;
}

Index ValueDecoder::workspace_size() const {
  return model.weights.rows() + (Imputer::n_completions + 1) * patterns.rows() +
         std::max(n_outputs(), n_readings()) + inputs.workspace_size();
}

bool ValueDecoder::decode_one(std::span<const double> readings, std::span<double> values,
                              std::span<double> deviations, std::span<double> workspace) const {
  const auto features = take(workspace, model.weights.rows());
  const auto all_components = take(workspace, (Imputer::n_completions + 1) * patterns.rows());
  const auto scratch = take(workspace, std::max(n_outputs(), n_readings()));
  const MatrixView<const double> rows = inputs.plausible(readings, workspace);
  const MatrixView<double> components{all_components.data(), rows.rows + 1, patterns.rows()};
  const auto average = components.row(rows.rows);
  as_eigen(components).setZero();
  for (Index i = 0; i < rows.rows; ++i) {
    model.features(rows.row(i), features, scratch);
    add_weighted_rows(features, model.weights, components.row(i));
    as_vector(average) += as_vector(components.row(i)) / double(rows.rows);
  }
  std::ranges::copy(baseline, values.begin());
  add_weighted_rows(average, patterns, values);
  if (deviations.empty()) return true;

  // Dead readings add the spread of the answers that they might have led to.
  as_vector(deviations) = (widening(rows.row(0)) * as_vector(deviation.row(0))).cwiseAbs2();
  const auto departure = scratch.first(n_outputs());
  for (Index i = 0; i < rows.rows && rows.rows > 1; ++i) {
    as_vector(components.row(i)) -= as_vector(average);
    std::ranges::fill(departure, 0.0);
    add_weighted_rows(components.row(i), patterns, departure);
    as_vector(deviations) += as_vector(departure).cwiseAbs2() / double(rows.rows);
  }
  as_vector(deviations) = as_vector(deviations).cwiseSqrt();
  return true;
}

void ValueDecoder::decode_block(const Data& readings, Index begin, Index end,
                                Answers& answers) const {
  const Matrix rows = inputs.read(readings, begin, end);
  const Matrix components = model.apply(rows);
  const MatrixView<double> values = answers.values.view().row_range(begin, end);
  as_eigen(values).rowwise() = as_eigen(baseline).row(0);
  multiply(components, patterns, values, 1.0, 1.0);
  for (Index row = begin; row < end && !answers.deviations.empty(); ++row) {
    as_vector(answers.deviations.row(row)) =
        widening(rows.row(row - begin)) * as_vector(deviation.row(0));
  }
  redo_dead_rows(*this, rows, readings, begin, answers);
}

Record ValueDecoder::write() const { return Record::of(*this); }

void ValueDecoder::check_parts() const {
  require(held_out_widening >= 1, "held_out_widening is ", held_out_widening,
          ", but must be at least 1");
  inputs.check();
  const Index n = inputs.size();
  const Index n_places = model.centres.rows() == 0 ? 0 : n;
  const auto is = [](const Matrix& matrix, Index rows, Index cols) {
    return matrix.rows() == rows && (rows == 0 || matrix.cols() == cols);
  };
  require(!patterns.empty() && is(model.metric, n_places, n) &&
              is(model.centres, model.centres.rows(), n) &&
              is(model.weights, n + model.centres.rows() + 1, patterns.rows()) &&
              is(baseline, 1, n_outputs()) && is(deviation, 1, n_outputs()),
          "the decoder's matrices do not fit together");
}

bool ReducedDecoder::decode_one(std::span<const double> readings, std::span<double> values,
                                std::span<double> deviations, std::span<double> workspace) const {
  const auto sums = take(workspace, reduction.rows());
  // A field's dead readings start at their means, then take the values that the rest give them.
  const int n_rounds = !read_outputs.empty() && any_missing(readings) ? 8 : 1;
  for (int round = 0; round < n_rounds; ++round) {
    std::ranges::fill(sums, 0.0);
    for (Index j = 0; j < n_readings(); ++j) {
      const double reading =
          round > 0 && std::isnan(readings[j]) ? values[read_outputs[j]] : readings[j];
      if (std::isnan(reading)) continue;
      as_vector(sums) += (reading - mean(0, j)) * as_eigen(reduction).col(j).cast<double>();
    }
    if (read_outputs.empty() && 2 * count_dead(readings) > n_readings()) {
      for (Index m = 0; m < reduction.rows(); ++m) {
        if (std::isnan(live_share(reduction.row(m), readings))) sums[m] = NAN;
      }
    }
    inner->decode_one(sums, values, deviations, workspace);
  }
  copy_live_readings(read_outputs, readings, values, deviations);
  if (!read_outputs.empty() || deviations.empty() || !any_missing(readings)) return true;

  // Dead readings draw the answer towards the mean, by about as much as making up for them moves
  // it.
  const auto made_up = take(workspace, n_outputs());
  for (Index m = 0; m < reduction.rows(); ++m) sums[m] /= live_share(reduction.row(m), readings);
  inner->decode_one(sums, made_up, deviations, workspace);
  for (Index k = 0; k < n_outputs(); ++k)
    deviations[k] = std::hypot(deviations[k], made_up[k] - values[k]);
  return true;
}

void ReducedDecoder::decode_block(const Data& readings, Index begin, Index end,
                                  Answers& answers) const {
  const Index n = end - begin;
  constexpr Index width = 512;
  Matrix sums(n, reduction.rows());
  Matrix room(n, width);
  std::vector<Index> n_dead(n);
  for (Index left = 0; left < n_readings(); left += width) {
    const auto tile = room.view().block(0, 0, n, std::min(width, n_readings() - left));
    readings.read_block(begin, left, tile, mean.row(0).subspan(left, tile.cols));
    for (Index i = 0; i < n; ++i) {
      if (!any_missing(tile.row(i))) continue;
      n_dead[i] += count_dead(tile.row(i));
      for (double& cell : tile.row(i)) cell = std::isnan(cell) ? 0 : cell;
    }
    const Matrix weights(reduction.view().block(0, left, reduction.rows(), tile.cols));
    multiply(tile, transpose(weights), sums, 1.0, 1.0);
  }
  std::vector<double> workspace(workspace_size());
  Matrix sample(1, std::ssize(read_outputs));
  const Index most_ignored =
      read_outputs.empty() && answers.deviations.empty() ? n_readings() / 2 : 0;
  for (Index row = begin; row < end; ++row) {
    if (n_dead[row - begin] > most_ignored) {
      Decoder::decode_block(readings, row, row + 1, answers);
      continue;
    }
    const auto deviations = deviations_in_row(answers, row);
    readings.read_block(row, 0, sample.view());
    inner->decode_one(sums.row(row - begin), answers.values.row(row), deviations, workspace);
    copy_live_readings(read_outputs, sample.row(0), answers.values.row(row), deviations);
  }
}

Record ReducedDecoder::write() const {
  Record record = Record::of(*this);
  record.set("inner", inner->write());
  return record;
}

void ReducedDecoder::check_parts() const {
  const auto is_output = [&](Index output) { return 0 <= output && output < n_outputs(); };
  require(mean.rows() == 1 && mean.cols() == n_readings() &&
              reduction.rows() == inner->n_readings() &&
              (read_outputs.empty() || std::ssize(read_outputs) == n_readings()) &&
              std::ranges::all_of(read_outputs, is_output),
          "the decoder's reduction does not fit its readings");
}

}  // namespace fewsense::sensors
