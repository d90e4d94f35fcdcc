#include "cascade/stepping.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"

namespace fewsense {
namespace {

std::shared_ptr<const CascadeDecoder> cascade_of(const Design& design) {
  auto decoder = std::dynamic_pointer_cast<const CascadeDecoder>(design.decoder);
  require(decoder != nullptr, "the design is not a cascade, so it has no steps");
  return decoder;
}

}  // namespace

void check_cascade_options(const CascadeOptions& options, Question question) {
  require(question == Question::label || !options.error_rate,
          "error_rate is for classes, but this cascade predicts targets; use max_deviation");
  require(question != Question::label || !options.max_deviation,
          "max_deviation is for targets, but this cascade names classes; use error_rate");
  const auto require_positive = [](std::string_view name, std::optional<double> value) {
    require(!value || (*value > 0 && std::isfinite(*value)), name, " is ", value.value_or(0),
            ", but must be a positive number");
  };
  require(!options.error_rate || (*options.error_rate > 0 && *options.error_rate < 1),
          "error_rate is ", options.error_rate.value_or(0),
          ", but must be above 0 and below 1, such as 0.01 for 1%");
  require_positive("max_deviation", options.max_deviation);
  require_positive("max_cost", options.max_cost);
  require_positive("min_exposure", options.min_exposure);
  require(options.switch_cost >= 0 && std::isfinite(options.switch_cost), "switch_cost is ",
          options.switch_cost, ", but must be 0 or a positive number");
}

int CascadeDecoder::label(std::span<const double> state) const {
  if (!has_answer(state)) return CascadeRun::unsure;
  return gives_deviations() ? 0 : int(argmax(state.first(n_outputs())));
}

bool CascadeDecoder::decode_one(std::span<const double> readings, std::span<double> values,
                                std::span<double> deviations, std::span<double> workspace) const {
  const Outcome outcome = run(readings, nullptr, workspace);
  std::copy_n(workspace.begin(), values.size(), values.begin());
  std::copy_n(workspace.begin() + n_outputs(), deviations.size(), deviations.begin());
  return outcome.label != CascadeRun::unsure;
}

bool is_cascade(const Design& design) {
  return dynamic_cast<const CascadeDecoder*>(design.decoder.get()) != nullptr;
}

CascadeRun::CascadeRun(const Design& design)
    : decoder_(cascade_of(design)), state_(decoder_->state_size()) {
  suspects_.reserve(design.measurements.sensors.size());
  restart();
}

void CascadeRun::restart() {
  cost_ = 0;
  n_steps_ = 0;
  suspects_.clear();
  decoder_->start(state_);
  step_ = decoder_->choose(state_, cost_);
}

void CascadeRun::update(std::span<const double> readings) {
  require(step_.has_value(), "the run is over and takes no more readings; start another");
  require(std::ssize(readings) == step_->n_readings, "there are ", readings.size(),
          " readings, but the step takes ", step_->n_readings);
  for (Index i = 0; i < step_->n_readings; ++i) {
    check_value(readings[i], decoder_->step_rule(), "the step's readings", 0, i);
  }
  for (Index i = 0; i < std::ssize(step_->sensors); ++i) {
    if (!decoder_->believes(*step_, i, readings[i])) suspects_.push_back(step_->sensors[i]);
  }
  decoder_->update(state_, *step_, readings);
  cost_ += step_->cost;
  ++n_steps_;
  step_ = decoder_->choose(state_, cost_);
}

int CascadeRun::label() const { return step_ ? unsure : decoder_->label(state_); }

std::span<const double> CascadeRun::values() const {
  return std::span(state_).first(decoder_->n_outputs());
}

std::span<const double> CascadeRun::deviations() const {
  return std::span(state_).subspan(values().size(),
                                   decoder_->gives_deviations() ? values().size() : 0);
}

std::span<const double> CascadeRun::probabilities() const {
  return values().first(values().size() - deviations().size());
}

double CascadeRun::probability() const {
  return probabilities().empty() ? double(NAN) : std::ranges::max(probabilities());
}

void RunSums::add(const RunSums& other) {
  n_runs += other.n_runs;
  answered += other.answered;
  wrong += other.wrong;
  cost += other.cost;
}

CascadeScore RunSums::score() const {
  return {wrong / std::max(1.0, answered), 1 - answered / n_runs, cost / n_runs};
}

CascadeScore CascadeOutcomes::score(std::span<const int> truth) const {
  require(truth.size() == labels.size() && !truth.empty(), "there are ", truth.size(),
          " labels for ", labels.size(), " samples");
  RunSums sums;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (truth[i] == no_label) continue;
    sums.add_run(labels[i] != CascadeRun::unsure, double(labels[i] != truth[i]), costs[i]);
  }
  return sums.score();
}

CascadeScore CascadeOutcomes::score(const Matrix& truth) const {
  require(truth.rows() == values.rows() && truth.cols() == values.cols() && !truth.empty(),
          "there are ", truth.rows(), " x ", truth.cols(), " known targets for ", values.rows(),
          " x ", values.cols(), " values");
  const auto known = as_eigen(truth);
  require(known.allFinite(), "the known targets must be finite");
  const Eigen::ArrayXd errors = (as_eigen(values) - known).colwise().squaredNorm();
  const Eigen::ArrayXd spreads = (known.rowwise() - known.colwise().mean()).colwise().squaredNorm();
  return {std::sqrt((spreads > 0).select(errors / spreads, 0.0).mean()), 0,
          as_vector(costs).mean()};
}

CascadeOutcomes run_samples(const CascadeDecoder& decoder, const Data& samples, Stream noise,
                            const Context& context) {
  const Index n = samples.rows();
  const Index n_outputs = decoder.n_outputs();
  const Index n_labelled = decoder.gives_deviations() ? 0 : n;
  CascadeOutcomes outcomes{std::vector<int>(n_labelled),
                           std::vector<double>(n_labelled),
                           std::vector<double>(n),
                           std::vector<Index>(n),
                           Matrix(n - n_labelled, n_outputs),
                           Matrix(n - n_labelled, n_outputs)};
  parallel_blocks(context, n, 64, [&](Index begin, Index end) {
    Matrix sample(1, samples.cols());
    std::vector<double> workspace(decoder.workspace_size());
    for (Index row = begin; row < end; ++row) {
      Random random(noise.at(row));
      samples.read_block(row, 0, sample.view());
      decoder.vary_sample(sample.row(0), random);
      const auto outcome = decoder.run(sample.row(0), &random, workspace);
      if (n_labelled > 0) {
        outcomes.labels[row] = outcome.label;
        outcomes.probabilities[row] = std::ranges::max(std::span(workspace).first(n_outputs));
      } else {
        std::copy_n(workspace.begin(), n_outputs, outcomes.values.row(row).begin());
        std::copy_n(workspace.begin() + n_outputs, n_outputs, outcomes.deviations.row(row).begin());
      }
      outcomes.costs[row] = outcome.cost;
      outcomes.n_steps[row] = outcome.n_steps;
    }
  });
  return outcomes;
}

CascadeOutcomes run_cascade(const Design& design, const Data& rows, const Context& context) {
  const auto decoder = cascade_of(design);
  const Matrix samples = design.measure(rows, context);
  check_values(samples, decoder->reading_rule(), "the table of readings", context);
  return run_samples(*decoder, samples, Stream(context.seed, "cascade runs"), context);
}

CascadeSummary cascade_summary(const Design& design) {
  require(design.summary.cascade.has_value(), "the design is not a cascade");
  return *design.summary.cascade;
}

}  // namespace fewsense
