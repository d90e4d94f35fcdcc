#include "pipeline/pipeline.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/parallel.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"

namespace fewsense {
namespace {

/// Refuses a map that does not take `width` inputs. Returns the room that it needs for each row.
Index room_for(const Map& map, Index width) {
  map.check();
  require(map.n_inputs() == width, "the decoder's stage '", map.kind(), "' takes ", map.n_inputs(),
          " inputs, but is given ", width);
  return map.n_outputs() + map.workspace_size();
}

MatrixView<const double> run_in_turn(std::span<const Map> maps, MatrixView<const double> rows,
                                     std::span<double>& workspace,
                                     std::span<double> evidence = {}) {
  for (const Map& map : maps) {
    const auto outputs = take(workspace, rows.rows, map.n_outputs());
    map.apply(rows, outputs, workspace, evidence);
    rows = outputs;
  }
  return rows;
}

/// Null unless the readings are counts.
const LogCounts* counts_of(const Stages& stages) {
  return std::get_if<LogCounts>(&stages.transforms.front().stage);
}

void set_to_mean(MatrixView<const double> rows, std::span<double> mean) {
  std::ranges::copy(rows.row(0), mean.begin());
  for (Index i = 1; i < rows.rows; ++i) as_vector(mean) += as_vector(rows.row(i));
  as_vector(mean) /= double(rows.rows);
}

}  // namespace

Matrix model_outputs(const Stages& stages, MatrixView<const double> readings) {
  Matrix features(readings);
  for (const Map& map : stages.transforms) features = outputs_of(map, features);
  for (const Map& map : stages.features) features = outputs_of(map, features);
  Matrix sums(readings.rows, stages.models[0].n_outputs());
  for (const Map& model : stages.models) as_eigen(sums) += as_eigen(outputs_of(model, features));
  return sums;
}

Pipeline::Pipeline(Stages stages) : stages_(std::move(stages)) {
  const auto& [limits, transforms, reduction, imputer, features, models, probabilities, values] =
      stages_;
  require(!transforms.empty() && (reduction || imputer) && !models.empty() &&
              probabilities.has_value() != values.has_value(),
          "the decoder lacks a stage");
  transforms.front().check();
  Index width = n_readings();
  if (limits) limits->check(width);
  for (const Map& transform : transforms) {
    reading_room_ += room_for(transform, width);
    require(transform.n_outputs() == width, "a transform must keep the number of readings");
  }
  if (reduction) {
    reduction->check();
    require(reduction->n_inputs() == width, "the decoder's reduction does not fit its readings");
    width = reduction->n_sums();
  }
  if (imputer) {
    imputer->check();
    require(imputer->n_inputs() == width, "the model for dead readings has the wrong size");
  }
  n_inputs_ = width;
  // Besides the maps' own: the inputs, their mean and pulls and room to find those, and two
  // numbers.
  input_room_ = 4 * width + 2;
  for (const Map& feature : features) {
    input_room_ += room_for(feature, width);
    width = feature.n_outputs();
  }
  for (const Map& model : models) {
    input_room_ += room_for(model, width) + model.n_outputs();
    require(model.n_outputs() == models[0].n_outputs(), "the decoder's models do not agree");
  }
  if (probabilities) probabilities->check(models[0].n_outputs());
  if (values) {
    values->check(n_readings(), n_inputs_, models[0].n_outputs());
    input_room_ += values->workspace_size();
  }
  workspace_size_ = reading_room_ + n_completions * input_room_ +
                    (reduction ? reduction->workspace_size() : imputer->workspace_size());
}

std::shared_ptr<const Decoder> Pipeline::read(const Record& record) {
  return std::make_shared<Pipeline>(record.as<Stages>());
}

Record Pipeline::write() const { return Record::of(stages_); }

void Pipeline::check(const Design& design) const {
  Decoder::check(design);
  require((design.question == Question::label) == stages_.probabilities.has_value(),
          "the decoder does not answer the design's question");
}

Index Pipeline::n_outputs() const {
  return stages_.values ? stages_.values->n_outputs() : stages_.probabilities->n_outputs();
}

ValueRule Pipeline::reading_rule() const {
  return {.may_be_missing = true, .whole = counts_of(stages_) != nullptr};
}

std::span<const Index> Pipeline::longest_runs() const {
  return stages_.limits ? std::span(stages_.limits->longest_run) : std::span<const Index>();
}

double Pipeline::strangeness(Distance distance) const {
  return stages_.imputer ? stages_.imputer->strangeness(distance) : 0;
}

MatrixView<const double> Pipeline::inputs_of(MatrixView<const double> readings,
                                             std::span<double>& workspace) const {
  const auto transformed = run_in_turn(stages_.transforms, readings, workspace);
  if (!stages_.reduction) return transformed;
  const auto sums = take(workspace, readings.rows, n_inputs_);
  as_eigen(sums).setZero();
  add_product(transformed, stages_.reduction->weights, sums);
  return sums;
}

Pipeline::Completed Pipeline::complete(std::span<const double> readings,
                                       std::span<double>& workspace) const {
  Completed sample{.distance = {.n_inputs = n_inputs_}};
  if (any_missing(readings)) {
    const auto transformed = run_in_turn(stages_.transforms, as_row(readings), workspace).row(0);
    const auto completions = take(workspace, n_completions, n_inputs_);
    if (stages_.reduction) {
      stages_.reduction->complete(transformed, completions, workspace);
    } else if (any_missing(transformed)) {
      stages_.imputer->complete(transformed, completions, workspace);
      sample.distance.n_inputs -= as_vector(transformed).array().isNaN().count();
    } else {
      refuse("the decoder's transforms do not keep a dead reading dead");
    }
    sample.inputs = completions;
  } else {
    sample.inputs = inputs_of(as_row(readings), workspace);
  }
  if (!stages_.imputer) return sample;
  // At the dead inputs' expected values, the distance is that of the live ones alone.
  const auto expected = take(workspace, n_inputs_);
  const auto pulls = take(workspace, n_inputs_);
  set_to_mean(sample.inputs, expected);
  stages_.imputer->measure(as_row(expected), {&sample.distance.squared, 1}, as_row(pulls),
                           workspace);
  sample.pulls = pulls;
  return sample;
}

MatrixView<double> Pipeline::run_models(MatrixView<const double> inputs,
                                        std::span<double>& workspace) const {
  const auto evidence = take(workspace, inputs.rows);
  std::ranges::fill(evidence, 1.0);
  const auto features = run_in_turn(stages_.features, inputs, workspace, evidence);
  const auto sums = take(workspace, inputs.rows, stages_.models[0].n_outputs());
  stages_.models[0].apply(features, sums, workspace);
  for (const Map& model : std::span(stages_.models).subspan(1)) {
    std::span<double> room = workspace;
    as_eigen(sums) += as_eigen(run_in_turn({&model, 1}, features, room));
  }
  if (stages_.probabilities) stages_.probabilities->apply(sums, evidence);
  return sums;
}

bool Pipeline::screen(std::span<double> readings, std::span<double> workspace) const {
  for (Index j = 0; j < n_readings() && stages_.limits; ++j) {
    if (stages_.limits->is_impossible(j, readings[j])) readings[j] = NAN;
  }
  if (const LogCounts* const counts = counts_of(stages_)) counts->limits.screen(readings);
  while (!all_missing(readings)) {
    std::span<double> room = workspace;
    const Completed sample = complete(readings, room);
    const auto odd = stages_.reduction
                         ? std::nullopt
                         : stages_.imputer->odd_one_out(sample.distance, sample.pulls);
    if (!odd || std::isnan(readings[*odd])) return !(strangeness(sample.distance) > 1);
    readings[*odd] = NAN;
  }
  return false;
}

bool Pipeline::decode_one(std::span<const double> readings, std::span<double> values,
                          std::span<double> deviations, std::span<double> workspace) const {
  if (stages_.probabilities && all_missing(readings)) {
    stages_.probabilities->set_to_priors(values);
    return true;
  }
  const Completed sample = complete(readings, workspace);
  const auto outputs = run_models(sample.inputs, workspace);
  if (stages_.probabilities) {
    set_to_mean(outputs, values);
    stages_.probabilities->hedge(values, strangeness(sample.distance));
    return true;
  }
  const auto components = take(workspace, outputs.cols);
  set_to_mean(outputs, components);
  stages_.values->apply(as_row(components), as_row(values));
  if (!deviations.empty()) {
    stages_.values->set_deviations(sample.inputs, outputs, sample.distance, deviations, workspace);
  }
  stages_.values->take_readings(readings, values, deviations);
  return true;
}

std::vector<double> Pipeline::losses_without(std::span<const std::vector<Index>> sets,
                                             const Matrix& inputs, const Context& context) const {
  // Each sample takes a few of the completions in turn, in opposite pairs.
  constexpr Index n_draws = 4;
  constexpr double least_probability = 0.01;
  const auto answers_to = [&](const Matrix& rows) {
    Matrix room = Matrix::unset(rows.rows(), input_room_);
    std::span<double> workspace = room;
    return Matrix(run_models(rows, workspace));
  };
  const Matrix whole = answers_to(inputs);
  std::vector<double> losses(sets.size());
  parallel_for(context, std::ssize(sets), [&](Index set) {
    Matrix drawn(n_draws * inputs.rows(), n_inputs_);
    Matrix completions(n_completions, n_inputs_);
    std::vector<double> workspace(stages_.imputer->workspace_size());
    for (Index i = 0; i < inputs.rows(); ++i) {
      const auto sample = drawn.row(n_draws * i);
      std::ranges::copy(inputs.row(i), sample.begin());
      for (const Index reading : sets[set]) sample[reading] = NAN;
      stages_.imputer->complete(sample, completions, workspace);
      as_eigen(drawn).middleRows(n_draws * i, n_draws) =
          as_eigen(completions).middleRows(n_draws * i % n_completions, n_draws);
    }
    const Matrix answers = answers_to(drawn);
    std::vector<double> mean(answers.cols());
    for (Index i = 0; i < inputs.rows(); ++i) {
      set_to_mean(answers.view().row_range(n_draws * i, n_draws * (i + 1)), mean);
      const auto before = as_vector(whole.row(i)).array();
      const auto after = as_vector(mean).array();
      losses[set] +=
          stages_.values
              ? (before - after).square().sum()
              : (before * ((before + least_probability) / (after + least_probability)).log()).sum();
    }
    losses[set] = std::max(0.0, losses[set] / double(inputs.rows()));
  });
  return losses;
}

// The whole block goes through each stage at once. The few rows that may have a dead or a bad
// reading are then done again, one by one.
void Pipeline::decode_block(const Data& readings, Index begin, Index end, Answers& answers) const {
  const Index n = end - begin;
  Matrix room = Matrix::unset(n, n_readings() + reading_room_ + input_room_);
  std::span<double> workspace = room;
  const auto rows = take(workspace, n, n_readings());
  readings.read_block(begin, 0, rows);
  const auto inputs = inputs_of(rows, workspace);
  const auto distances = take(workspace, n);
  const auto pulls = take(workspace, n, n_inputs_);
  std::ranges::fill(distances, 0.0);
  if (stages_.imputer) stages_.imputer->measure(inputs, distances, pulls, workspace);
  const auto outputs = run_models(inputs, workspace);
  const auto values = answers.values.view().row_range(begin, end);
  if (stages_.values) {
    stages_.values->apply(outputs, values);
  } else {
    as_eigen(values) = as_eigen(outputs);
  }

  std::vector<Index> doubtful;
  const double usual = Distance{0, n_inputs_}.usual();
  const LogCounts* const counts = counts_of(stages_);
  for (Index i = 0; i < n; ++i) {
    const bool in_range =
        stages_.limits ? stages_.limits->are_usual(rows.row(i)) : !any_missing(rows.row(i));
    const Distance distance{distances[i], n_inputs_};
    const bool is_far = distance.squared > std::min(usual, 40.0);
    if (!in_range || (counts != nullptr && !counts->limits.are_usual(rows.row(i))) ||
        (is_far &&
         (strangeness(distance) > 1 ||
          (!stages_.reduction && stages_.imputer->odd_one_out(distance, pulls.row(i)))))) {
      doubtful.push_back(begin + i);
    } else if (stages_.values) {
      const auto deviations =
          answers.deviations.empty() ? std::span<double>() : answers.deviations.row(begin + i);
      if (!deviations.empty()) {
        stages_.values->set_deviations(inputs.row_range(i, i + 1), outputs.row_range(i, i + 1),
                                       distance, deviations, workspace);
      }
      stages_.values->take_readings(rows.row(i), values.row(i), deviations);
    }
  }
  decode_rows(readings, doubtful, answers);
}

}  // namespace fewsense
