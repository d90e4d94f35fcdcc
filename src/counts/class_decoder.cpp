#include "counts/class_decoder.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/linalg.hpp"
#include "core/require.hpp"
#include "core/tiles.hpp"
#include "core/workspace.hpp"
#include "kernels/cpu/weighted_rows.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense::counts {

void visit_fields(ClassModel& model, auto&& visit) {
  visit("response", model.response);
  visit("shape", model.shape);
  visit("rate", model.rate);
}

void visit_fields(ClassNetwork& scorer, auto&& visit) {
  visit("layers", scorer.network.layers);
  visit("imputer", scorer.imputer);
}

void visit_fields(ClassScorer& scorer, auto&& visit) {
  visit("model", scorer.model);
  visit("network", scorer.network);
  visit("log_priors", scorer.log_priors);
  visit("calibration_factor", scorer.calibration.factor);
  visit("calibration_exponent", scorer.calibration.exponent);
  visit("least_total", scorer.calibration.least_total);
  visit("most_total", scorer.calibration.most_total);
}

ClassDecoder::ClassDecoder(ClassScorer scorer) : scorer_(std::move(scorer)) {
  if (!scorer_.model) return;
  log_response_ = Matrix(scorer_.model->response.view());
  log_decays_.assign(log_response_.cols(), scorer_.model->rate);
  for (Index i = 0; i < log_response_.rows(); ++i) {
    for (Index c = 0; c < log_response_.cols(); ++c) log_decays_[c] += log_response_(i, c);
  }
  for (double& rate : log_response_) rate += least_float_rate;
  log_in_place(log_response_);
  log_in_place(log_decays_);
}

std::shared_ptr<const Decoder> ClassDecoder::read(const Record& record) {
  auto scorer = record.as<ClassScorer>();
  require(scorer.model.has_value() != scorer.network.has_value(),
          "the decoder must have either a model or a network");
  require_between("calibration_factor", scorer.calibration.factor, 0, 1e9);
  require_between("calibration_exponent", scorer.calibration.exponent, 0, 1);
  require_between("most_total", scorer.calibration.most_total, 0, 1e300);
  require_between("least_total", scorer.calibration.least_total, 0, scorer.calibration.most_total);
  if (scorer.network) {
    scorer.network->network.check();
    scorer.network->imputer.check(scorer.network->network.n_inputs() - 1);
  } else {
    const ClassModel& model = *scorer.model;
    require(!model.response.empty(), "the classes' response is empty");
    for (const float rate : model.response) require_between("a class's response", rate, 0, 2);
    require_between("the amount's shape", model.shape, 1e-3, 1e9);
    require_between("the amount's rate", model.rate, 1e-30, 1e30);
  }
  for (const double prior : scorer.log_priors) require_between("a log prior", prior, -1e3, 0);
  const Index n_priors = std::ssize(scorer.log_priors);
  auto decoder = std::make_shared<ClassDecoder>(std::move(scorer));
  require(n_priors == decoder->n_outputs(), "the priors do not match the classes");
  return decoder;
}

Record ClassDecoder::write() const { return Record::of(scorer_); }

Index ClassDecoder::n_readings() const {
  return scorer_.model ? log_response_.rows() : scorer_.network->network.n_inputs() - 1;
}

Index ClassDecoder::n_outputs() const {
  return scorer_.model ? log_response_.cols() : scorer_.network->network.n_outputs();
}

Index ClassDecoder::workspace_size() const {
  if (scorer_.model) return n_outputs();
  const auto& [network, imputer] = *scorer_.network;
  return 2 * n_readings() + 1 + n_outputs() + network.workspace_size() + imputer.workspace_size();
}

void ClassDecoder::add_count(Index reading, double count, std::span<double> scores) const {
  for (Index c = 0; c < std::ssize(scores); ++c) scores[c] += count * log_response_(reading, c);
}

// log p(y | c) = Σ y_i log A_ic - (shape + Σ y_i) log(rate + Σ A_ic) + const.
void ClassDecoder::add_total(double total, std::span<const double> log_decays,
                             std::span<double> scores) const {
  const ClassModel& model = *scorer_.model;
  for (Index c = 0; c < std::ssize(scores); ++c) {
    scores[c] -= (model.shape + total) * log_decays[c];
  }
}

// A row beyond the totals that the network knows is scaled to the nearest of them. Returns the
// factor for its scores: evidence grows with the counts, so a shallow row has that much less.
double ClassDecoder::make_features(std::span<double> counts, double total,
                                   std::span<double> features) const {
  const Calibration& range = scorer_.calibration;
  const double known = std::clamp(total, range.least_total, range.most_total);
  if (total > 0) {
    for (double& count : counts) count *= known / total;
  }
  count_features(counts.data(), n_readings(), known, features.data());
  return total < known ? total / known : 1;
}

void ClassDecoder::calibrate(double total, std::span<double> scores) const {
  if (scorer_.network) total = std::min(total, scorer_.calibration.most_total);
  const double factor = scorer_.calibration.for_total(total);
  for (Index c = 0; c < std::ssize(scores); ++c)
    scores[c] = factor * scores[c] + scorer_.log_priors[c];
}

bool ClassDecoder::decode_one(std::span<const double> readings, std::span<double> values,
                              std::span<double>, std::span<double> workspace) const {
  if (all_missing(readings)) {
    std::ranges::copy(scorer_.log_priors, values.begin());
    softmax(values);
    return true;
  }
  const Index m = n_readings();
  std::ranges::fill(values, 0.0);
  if (scorer_.model) {
    // A dead mask simply leaves the model.
    const auto decays = workspace.first(n_outputs());
    std::ranges::fill(decays, scorer_.model->rate);
    double total = 0;
    for (Index i = 0; i < m; ++i) {
      if (std::isnan(readings[i])) continue;
      for (Index c = 0; c < n_outputs(); ++c) decays[c] += scorer_.model->response(i, c);
      add_count(i, readings[i], values);
      total += readings[i];
    }
    log_in_place(decays);
    add_total(total, decays, values);
    calibrate(total, values);
    softmax(values);
    return true;
  }

  const auto& [network, imputer] = *scorer_.network;

  const auto counts = take(workspace, m);
  const auto features = take(workspace, m + 1);
  const auto scores = take(workspace, n_outputs());
  const auto hidden = take(workspace, network.workspace_size());
  const auto add_answer = [&](double weight) {
    const double total = std::reduce(counts.begin(), counts.end());
    const double evidence = make_features(counts, total, features);
    network.apply(features, scores, hidden);
    for (double& score : scores) score *= evidence;
    calibrate(total, scores);
    softmax(scores);
    for (Index c = 0; c < n_outputs(); ++c) values[c] += weight * scores[c];
  };
  if (!any_missing(readings)) {
    std::ranges::copy(readings, counts.begin());
    add_answer(1);
    return true;
  }
  for (Index i = 0; i < m; ++i) counts[i] = std::log1p(readings[i]);
  const auto completions = imputer.complete(counts, workspace);
  for (Index k = 0; k < completions.rows; ++k) {
    for (Index i = 0; i < m; ++i) counts[i] = std::expm1(std::clamp(completions(k, i), 0.0, 100.0));
    add_answer(1 / double(completions.rows));
  }
  return true;
}

Matrix ClassDecoder::scores(const Data& readings, Index begin, Index end,
                            std::vector<double>& totals) const {
  totals.assign(end - begin, 0);
  if (scorer_.network) {
    Matrix counts(end - begin, n_readings());
    Matrix features(end - begin, n_readings() + 1);
    readings.read_block(begin, 0, counts.view());
    std::vector<double> evidence(counts.rows());
    for (Index s = 0; s < counts.rows(); ++s) {
      totals[s] = std::reduce(counts.row(s).begin(), counts.row(s).end());
      evidence[s] = make_features(counts.row(s), totals[s], features.row(s));
    }
    Matrix result = scorer_.network->network.apply(features);
    for (Index s = 0; s < result.rows(); ++s) {
      for (double& score : result.row(s)) score *= evidence[s];
    }
    return result;
  }
  Matrix result(end - begin, n_outputs());
  Nonzeros cells;
  TileReader tiles(readings);
  // A few rows at a time, as a row may be every column.
  const Index step =
      readings.is_sparse() ? 1 : std::max<Index>(16, TileReader::rows_for(n_readings()));
  for (Index first = 0; first < result.rows(); first += step) {
    const auto out = result.view().row_range(first, std::min(first + step, result.rows()));
    MatrixView<const double> counts;
    if (readings.is_sparse()) {
      readings.read_nonzeros(begin + first, cells);
      add_weighted_rows(cells, log_response_, out.row(0));
      counts = {cells.values.data(), 1, std::ssize(cells.values)};
    } else {
      counts = tiles.read(begin + first, 0, out.rows, n_readings());
      multiply(counts, log_response_, out);
    }
    for (Index s = 0; s < out.rows; ++s) {
      totals[first + s] = std::reduce(counts.row(s).begin(), counts.row(s).end());
      add_total(totals[first + s], log_decays_, out.row(s));
    }
  }
  return result;
}

void ClassDecoder::decode_block(const Data& readings, Index begin, Index end,
                                Answers& answers) const {
  std::vector<double> totals;
  Matrix block = scores(readings, begin, end, totals);
  for (Index s = 0; s < block.rows(); ++s) calibrate(totals[s], block.row(s));
  softmax_rows(block.view());
  std::ranges::copy(block, answers.values.view().row_range(begin, end).data);
  for (Index row = begin; row < end; ++row) {
    if (std::isnan(totals[row - begin])) Decoder::decode_block(readings, row, row + 1, answers);
  }
}

}  // namespace fewsense::counts
