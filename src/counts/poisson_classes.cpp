#include "counts/poisson_classes.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/linalg.hpp"
#include "core/require.hpp"
#include "core/tiles.hpp"
#include "kernels/cpu/weighted_rows.hpp"
#include "kernels/vector_math.hpp"
#include "pipeline/format_1.hpp"
#include "pipeline/pipeline.hpp"

namespace fewsense::counts {

void visit_fields(PoissonClasses& model, auto&& visit) {
  visit("response", model.response);
  visit("shape", model.shape);
  visit("rate", model.rate);
  visit("exponent", model.exponent);
  visit("least_total", model.least_total);
  visit("probabilities", model.probabilities);
  visit("limits", model.limits);
}

PoissonClassDecoder::PoissonClassDecoder(PoissonClasses model)
    : model_(std::move(model)),
      log_response_(model_.response.view()),
      log_decays_(log_response_.cols(), model_.rate) {
  for (Index i = 0; i < log_response_.rows(); ++i) {
    for (Index c = 0; c < log_response_.cols(); ++c) log_decays_[c] += log_response_(i, c);
  }
  for (double& rate : log_response_) rate += least_float_rate;
  log_in_place(log_response_);
  log_in_place(log_decays_);
}

std::shared_ptr<const Decoder> read_class_decoder(const Record& record) {
  if (!record.has("response")) return Pipeline::read(record);
  auto model = record.as<PoissonClasses>();
  require(!model.response.empty(), "the classes' response is empty");
  for (const float rate : model.response) require_between("a class's response", rate, 0, 2);
  require_between("the amount's shape", model.shape, 1e-3, 1e9);
  require_between("the amount's rate", model.rate, 1e-30, 1e30);
  require_between("exponent", model.exponent, -1, 1);
  require_between("least_total", model.least_total, 0, 1e300);
  model.limits.check(model.response.rows());
  model.probabilities.check(model.response.cols());
  return std::make_shared<PoissonClassDecoder>(std::move(model));
}

Record migrated_class_decoder(const Record& old) {
  if (old.has("network")) return format_1::count_decoder(old);
  const Record model = old.at("model");
  return Record::of(PoissonClasses{
      model.get<FloatMatrix>("response"),
      model.get<double>("shape"),
      model.get<double>("rate"),
      old.get<double>("calibration_exponent"),
      old.get<double>("least_total"),
      {old.get<double>("calibration_factor"), old.get<std::vector<double>>("log_priors")}});
}

TableBytes PoissonClassDecoder::table_bytes() const {
  // The response, a usual count for each reading, and a prior for each class.
  return {.fixed = Index(sizeof(float)) * model_.response.size() +
                   Index(sizeof(double)) * (n_readings() + n_outputs())};
}

Record PoissonClassDecoder::write() const { return Record::of(model_); }

// log p(y | c) = Σ y_i log A_ic - (shape + Σ y_i) log(rate + Σ A_ic) + const.
void PoissonClassDecoder::add_total(double total, std::span<const double> log_decays,
                                    std::span<double> scores) const {
  for (Index c = 0; c < std::ssize(scores); ++c) {
    scores[c] -= (model_.shape + total) * log_decays[c];
  }
}

double PoissonClassDecoder::evidence(double total) const {
  return std::pow(1 + std::max(total, model_.least_total), -model_.exponent);
}

bool PoissonClassDecoder::decode_one(std::span<const double> readings, std::span<double> values,
                                     std::span<double>, std::span<double> workspace) const {
  const auto decays = workspace.first(n_outputs());
  std::ranges::fill(decays, model_.rate);
  std::ranges::fill(values, 0.0);
  double total = 0;
  for (Index i = 0; i < n_readings(); ++i) {
    if (std::isnan(readings[i])) continue;
    for (Index c = 0; c < n_outputs(); ++c) {
      decays[c] += model_.response(i, c);
      values[c] += readings[i] * log_response_(i, c);
    }
    total += readings[i];
  }
  log_in_place(decays);
  add_total(total, decays, values);
  model_.probabilities.apply(as_row(values), std::array{evidence(total)});
  return true;
}

Matrix PoissonClassDecoder::scores(const Data& readings, Index begin, Index end,
                                   std::vector<double>& totals) const {
  totals.assign(end - begin, 0);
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

void PoissonClassDecoder::decode_block(const Data& readings, Index begin, Index end,
                                       Answers& answers) const {
  std::vector<double> totals;
  Matrix block = scores(readings, begin, end, totals);
  std::vector<double> weights(totals.size());
  std::ranges::transform(totals, weights.begin(), [&](double total) { return evidence(total); });
  model_.probabilities.apply(block, weights);
  std::ranges::copy(block, answers.values.view().row_range(begin, end).data);
  decode_rows(readings, model_.limits.doubtful_rows(readings, begin, end), answers);
}

}  // namespace fewsense::counts
