#include "projections/fitting.hpp"

#include <algorithm>

#include "core/eigen.hpp"
#include "learning/moments.hpp"
#include "projections/mixture.hpp"
#include "projections/settings.hpp"
#include "projections/starts.hpp"

namespace fewsense::projections {
namespace {

/// With no readings, the inputs are the space's own scores.
TrainingSet training_set_of(const Space& space, const Matrix& readings, std::span<const int> labels,
                            Index n_classes, const Context& context) {
  TrainingSet set{readings.empty() ? space.scores : readings,
                  readings.empty() ? space.covariance : second_moments(readings, context),
                  space.noise_variance, labels, n_classes};
  if (n_classes > 0) return set;
  set.targets = space.scores;
  set.target_variance = as_eigen(space.covariance).trace();
  set.cross = space.covariance;
  if (readings.empty()) return set;
  set.cross = product(context, transpose(readings), space.scores);
  as_eigen(set.cross) /= double(readings.rows());
  return set;
}

}  // namespace

std::vector<Candidate> candidates_for(const ProjectionOptions& options, bool classifies) {
  using enum Start;
  const bool learns = options.method == ProjectionMethod::automatic && options.projections.empty();
  const auto moving = [](Start start, TrainingPlan plan) {
    plan.moves_projections = true;
    return Candidate{start, plan};
  };
  if (!classifies) {
    const Candidate linear{principal, {.with_network = false}};
    if (!learns) return {linear, {}};
    return {linear, moving(principal, {})};
  }
  // Full whitening finds classes that differ only in weak modes; less of it overfits less.
  const TrainingPlan gentle{.whitening = 0.5, .jitter = 0.1};
  const TrainingPlan firm{.whitening = 0.25, .jitter = 0.5};
  const Start start = options.method == ProjectionMethod::principal ? principal : discriminant;
  if (!learns) return {{start, firm}, {start, gentle}};
  return {moving(discriminant, firm),
          moving(contrast, {.jitter = 0.2}),
          moving(discriminant, gentle),
          {discriminant, gentle},
          {principal, {.jitter = 0.25}}};
}

Fitter::Fitter(const Examples& examples, const ProjectionOptions& options, Scaling scaling,
               bool for_networks, Index room, const Context& context)
    : examples_(examples),
      context_(context),
      n_classes_(examples.labels.empty() ? 0 : std::ssize(class_names(examples))),
      count_(options.projections.empty() ? *options.n_projections : options.projections.rows()),
      room_(room - linear_bytes(count_, count_)),
      outside_(options.projections.empty() && options.method == ProjectionMethod::random
                   ? random_projections(count_, examples.rows.cols(),
                                        Stream(context.seed, "random projections"))
                   : options.projections),
      space_(find_space(examples, outside_.empty() ? count_ : 1, most_modes(options, for_networks),
                        options.noise, scaling, context)),
      outside_readings_(outside_.empty() ? Matrix() : readings_of(outside_)),
      set_(training_set_of(space_, outside_readings_, examples.labels, n_classes_, context)) {
  set_.room = room_ - (n_classes_ > 0 ? 0 : space_.modes.rows() * mode_bytes());
  if (outside_.empty() && options.method == ProjectionMethod::gradient) {
    informative_ = most_informative();
  }
}

Index Fitter::mode_bytes() const {
  return layer_bytes(0, examples_.rows.cols()) + linear_bytes(count_, 1);
}

Index Fitter::most_modes(const ProjectionOptions& options, bool for_networks) const {
  if (n_classes_ > 0 && !outside_.empty()) return 1;
  // A line rebuilds from the principal components only themselves.
  const bool is_principal =
      !for_networks && outside_.empty() && options.method != ProjectionMethod::gradient;
  const Index n_rows = examples_.rows.rows();
  // With few rows for each mode, chance alone would separate the classes.
  const Index wanted = n_classes_ > 0
                           ? std::clamp<Index>(n_rows / 4, 32, settings.modes_for_classes)
                           : std::min(settings.modes_for_signals, room_ / 2 / mode_bytes());
  const Index affordable = 16 + settings.most_space_cells / (n_rows + examples_.rows.cols());
  const Index most = std::max(2 * count_, std::min(wanted, affordable));
  return is_principal ? std::min(most, count_ + settings.spare_modes) : most;
}

Matrix Fitter::readings_of(Matrix projections) const {
  as_eigen(projections).array().rowwise() /=
      space_.unit * as_vector(space_.data.scale()).transpose().array();
  return space_.data.combine_columns(projections, context_);
}

Matrix Fitter::start_of(const Candidate& candidate) const {
  if (!informative_.empty()) return informative_;
  if (candidate.start == Start::principal) return leading_axes(count_, space_.modes.rows());
  const std::vector<double> noise = training_noise(set_, candidate.plan);
  return candidate.start == Start::discriminant
             ? discriminant_projections(space_, examples_.labels, n_classes_, noise, count_)
             : contrast_projections(space_, examples_.labels, n_classes_, noise, count_, context_);
}

Matrix Fitter::most_informative() const {
  const Matrix& scores = space_.scores;
  const double noise = space_.noise_variance;
  // A fitted covariance understates the weakest directions, which the ascent would seek out.
  const double least_variance =
      0.01 * as_eigen(space_.covariance).diagonal().minCoeff() + noise * 1e-3;
  if (n_classes_ > 0) {
    return ascend_information(
        {start_of({Start::discriminant, {.jitter = 0.25}}),
         start_of({Start::contrast, {.jitter = 0.25}})},
        class_mixture(scores, examples_.labels, n_classes_, least_variance, context_),
        Target::label, noise, context_);
  }
  const Index n_components = std::clamp<Index>(scores.rows() / 100, 1, 12);
  return ascend_information({start_of({})},
                            fit_mixture(scores, n_components, least_variance, context_),
                            Target::signal, noise, context_);
}

Fitted Fitter::assembled(Trained trained, Matrix whitening, Matrix projections) const {
  Standardiser standardiser{std::vector<double>(count_), std::vector(count_, 1 / space_.unit)};
  as_vector(standardiser.mean) = as_eigen(projections) * as_vector(space_.data.mean());
  Stages stages{.transforms = {{std::move(standardiser)}}};
  const bool has_network = !trained.network.layers.empty();
  if (has_network) stages.models.push_back({std::move(trained.network)});
  (has_network ? stages.features : stages.models)
      .push_back({Linear::without_bias(std::move(whitening))});
  if (n_classes_ > 0) return {std::move(projections), std::move(stages)};

  // A linear decoder needs only one pattern for each feature.
  Matrix patterns = has_network ? space_.modes : product(context_, trained.linear, space_.modes);
  as_eigen(patterns) *= space_.unit;
  if (has_network) stages.models.push_back({Linear::without_bias(std::move(trained.linear))});
  stages.values = {std::move(patterns), space_.data.valid_means()};
  return {std::move(projections), std::move(stages)};
}

Fitted Fitter::fit(const Candidate& candidate, Index n_steps) const {
  const Matrix start = outside_.empty() ? start_of(candidate) : leading_axes(count_, count_);
  Trained trained = train(set_, start, candidate.plan, n_steps, context_);
  Matrix whitening = trained.encoder;
  if (!outside_.empty()) return assembled(std::move(trained), std::move(whitening), outside_);
  // Training keeps only the span of projections that it does not move.
  Matrix in_modes = candidate.plan.moves_projections ? trained.encoder.transposed() : start;
  orthonormalise_rows(in_modes);
  Matrix projections = product(context_, in_modes, space_.modes);
  whitening = product(context_, in_modes, whitening);
  if (candidate.scaling != Scaling::shared) {
    // They are orthonormal on the standardised columns, and must be so on the real ones.
    Matrix weights = projections;
    as_eigen(weights).array().rowwise() *=
        space_.unit * as_vector(space_.data.scale()).transpose().array();
    projections = weights;
    orthonormalise_rows(projections);
    whitening = product(context_, product(context_, projections, transpose(weights)), whitening);
  }
  return assembled(std::move(trained), std::move(whitening), std::move(projections));
}

}  // namespace fewsense::projections
