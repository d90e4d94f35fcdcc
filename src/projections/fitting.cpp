#include "projections/fitting.hpp"

#include <algorithm>

#include "core/eigen.hpp"
#include "design/measure.hpp"
#include "learning/moments.hpp"
#include "projections/mixture.hpp"
#include "projections/starts.hpp"

namespace fewsense::projections {
namespace {

// Classes are often told apart by modes too weak to matter to a reconstruction.
constexpr Index modes_for_classes = 256;
constexpr Index modes_for_signals = 128;
/// The modes and the rows' scores together, which finding them needs several times over.
constexpr Index most_space_cells = 4'000'000;
/// The features that a classifier draws from readings of every column.
constexpr Index features_of_everything = 64;

std::vector<double> centre_of(const Matrix& projections, const std::vector<double>& mean) {
  if (projections.empty()) return mean;
  std::vector<double> centre(projections.rows());
  as_vector(centre) = as_eigen(projections) * as_vector(mean);
  return centre;
}

/// With no readings, the inputs are the space's own scores.
Lesson lesson_of(const Space& space, const Matrix& readings, std::span<const int> labels,
                 Index n_classes, const Context& context) {
  Lesson lesson{readings.empty() ? space.scores : readings,
                readings.empty() ? space.covariance : second_moments(readings, context),
                space.noise_variance, labels, n_classes};
  if (n_classes > 0) return lesson;
  lesson.targets = space.scores;
  lesson.target_variance = as_eigen(space.covariance).trace();
  lesson.cross = space.covariance;
  if (readings.empty()) return lesson;
  lesson.cross = product(context, transpose(readings), space.scores);
  as_eigen(lesson.cross) /= double(readings.rows());
  return lesson;
}

}  // namespace

std::vector<Candidate> candidates_for(const ProjectionOptions& options, bool classifies) {
  using enum Start;
  const bool reads_all = !options.n_projections && options.projections.empty();
  const bool learns = options.method == ProjectionMethod::automatic && options.projections.empty();
  const auto moving = [](Start start, Plan plan) {
    plan.moves_projections = true;
    return Candidate{start, plan};
  };
  if (!classifies) {
    const Candidate linear{principal, {.with_network = false}};
    if (reads_all) return {linear};
    if (!learns) return {linear, {}};
    return {linear, moving(principal, {})};
  }
  // Full whitening finds classes that differ only in weak modes; less of it overfits less.
  const Plan gentle{.whitening = 0.5, .blur = 0.1};
  const Plan firm{.whitening = 0.25, .blur = 0.5};
  if (reads_all) return {moving(discriminant, firm), moving(discriminant, gentle)};
  const Start start = options.method == ProjectionMethod::principal ? principal : discriminant;
  if (!learns) return {{start, firm}, {start, gentle}};
  return {moving(discriminant, firm),
          moving(contrast, {.blur = 0.2}),
          moving(discriminant, gentle),
          {discriminant, gentle},
          {principal, {.blur = 0.25}}};
}

Fitter::Fitter(const Examples& examples, const ProjectionOptions& options, const Context& context)
    : examples_(examples),
      options_(options),
      context_(context),
      n_classes_(examples.labels.empty() ? 0 : std::ssize(class_names(examples))),
      outside_(options.projections) {
  const Index n_columns = examples.rows.cols();
  if (outside_.empty() && options.n_projections && options.method == ProjectionMethod::random) {
    outside_ = random_projections(*options.n_projections, n_columns,
                                  Stream(context.seed, "random projections"));
  }
  count_ = outside_.empty() ? options.n_projections.value_or(0) : outside_.rows();
  const Index n_rows = examples.rows.rows();
  // With few rows for each mode, chance alone would separate the classes.
  const Index wanted =
      n_classes_ > 0 ? std::clamp<Index>(n_rows / 4, 32, modes_for_classes) : modes_for_signals;
  Index most_modes =
      std::max(2 * count_, std::min(wanted, 16 + most_space_cells / (n_rows + n_columns)));
  if (n_classes_ > 0 && !outside_.empty()) most_modes = 1;
  const Index least_modes = outside_.empty() ? std::max<Index>(1, count_) : 1;
  space_ = find_space(examples.rows, least_modes, most_modes, options.noise, context);
  if (!outside_.empty()) outside_readings_ = readings_of(outside_);
  lesson_ = lesson_of(space_, outside_readings_, examples.labels, n_classes_, context);
  if (count_ == 0) {
    count_ = std::min(features_of_everything, space_.modes.rows());
  } else if (outside_.empty() && options.method == ProjectionMethod::gradient) {
    informative_ = most_informative();
  }
}

Matrix Fitter::readings_of(const Matrix& projections) const {
  Matrix readings = weighted_sums(examples_.rows, projections, context_);
  as_eigen(readings).rowwise() -= as_vector(centre_of(projections, space_.mean)).transpose();
  as_eigen(readings) /= space_.unit;
  return readings;
}

Matrix Fitter::start_of(const Candidate& candidate) const {
  if (!informative_.empty()) return informative_;
  if (candidate.start == Start::principal) return leading_axes(count_, space_.modes.rows());
  const auto find =
      candidate.start == Start::discriminant ? discriminant_projections : contrast_projections;
  return find(space_, examples_.labels, n_classes_, training_noise(lesson_, candidate.plan), count_,
              context_);
}

Matrix Fitter::most_informative() const {
  const Matrix& scores = space_.scores;
  const double noise = space_.noise_variance;
  // A fitted covariance understates the weakest directions, which the ascent would seek out.
  const double least_variance =
      0.01 * as_eigen(space_.covariance).diagonal().minCoeff() + noise * 1e-3;
  if (n_classes_ > 0) {
    return ascend_information(
        {start_of({Start::discriminant, {.blur = 0.25}}),
         start_of({Start::contrast, {.blur = 0.25}})},
        class_mixture(scores, examples_.labels, n_classes_, least_variance, context_),
        Target::label, noise, context_);
  }
  const Index n_components = std::clamp<Index>(scores.rows() / 100, 1, 12);
  return ascend_information({start_of({})},
                            fit_mixture(scores, n_components, least_variance, context_),
                            Target::signal, noise, context_);
}

Model Fitter::model_of(Trained trained, Matrix whitening, const Matrix& projections) const {
  as_eigen(whitening) /= space_.unit;
  Model model{.centre = centre_of(projections, space_.mean), .whitening = std::move(whitening)};
  if (!trained.network.layers.empty()) model.network = std::move(trained.network);
  if (n_classes_ > 0) return model;
  // A linear decoder needs only one pattern for each feature.
  const Index n_features = trained.linear.rows();
  if (!model.network && n_features < space_.modes.rows()) {
    model.signal = {space_.mean, space_.unit, leading_axes(n_features, n_features),
                    FloatMatrix(product(context_, trained.linear, space_.modes).view())};
  } else {
    model.signal = {space_.mean, space_.unit, std::move(trained.linear),
                    FloatMatrix(space_.modes.view())};
  }
  return model;
}

/// The Wiener filter of every column's reading, for one Gaussian of low rank plus white.
Model Fitter::denoiser() const {
  const Eigen::ArrayXd variances = as_eigen(space_.covariance).diagonal();
  const Index n_modes = space_.modes.rows();
  const Index n_columns = space_.modes.cols();
  const double noise = options_.noise > 0 ? space_.noise_variance : 0;
  // The columns' variances sum to their count. Few rows leave none of it outside the modes.
  const double rest = std::max({double(n_columns) - variances.sum(), variances.minCoeff(), 1e-12}) /
                      double(std::max<Index>(1, n_columns - n_modes));
  const double passthrough = rest / (rest + noise);
  Trained filter{.linear = Matrix(n_modes, n_modes)};
  if (noise > 0) as_eigen(filter.linear).diagonal() = variances / (variances + noise) - passthrough;
  Model model = model_of(std::move(filter), space_.modes.transposed(), {});
  model.signal->passthrough = passthrough;
  return model;
}

Fitted Fitter::fit(const Candidate& candidate, Index n_steps) const {
  if (!outside_.empty()) {
    Trained trained =
        train(lesson_, leading_axes(count_, count_), candidate.plan, n_steps, context_);
    Matrix whitening = trained.encoder;
    return {outside_, model_of(std::move(trained), std::move(whitening), outside_)};
  }
  if (!options_.n_projections && n_classes_ == 0) return {{}, denoiser()};
  const Matrix start = start_of(candidate);
  Trained trained = train(lesson_, start, candidate.plan, n_steps, context_);
  Matrix projections;
  Matrix whitening;
  if (options_.n_projections) {
    // Training keeps only the span of projections that it does not move.
    Matrix in_modes = candidate.plan.moves_projections ? trained.encoder.transposed() : start;
    orthonormalise_rows(in_modes);
    projections = product(context_, in_modes, space_.modes);
    whitening = product(context_, in_modes, trained.encoder);
  } else {
    whitening = product(context_, transpose(space_.modes), trained.encoder);
  }
  Model model = model_of(std::move(trained), std::move(whitening), projections);
  return {std::move(projections), std::move(model)};
}

}  // namespace fewsense::projections
