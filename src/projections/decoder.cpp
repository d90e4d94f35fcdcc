#include "projections/decoder.hpp"

#include <algorithm>
#include <cmath>

#include "core/eigen.hpp"
#include "core/require.hpp"
#include "core/workspace.hpp"
#include "kernels/cpu/weighted_rows.hpp"
#include "kernels/vector_math.hpp"

namespace fewsense::projections {
namespace {

void check_model(const Model& model) {
  const Index n_features = model.whitening.cols();
  require(std::ssize(model.centre) == model.whitening.rows() && n_features > 0 &&
              (model.network || model.signal),
          "the decoder's parts do not fit together");
  require(as_vector(model.centre).allFinite() && as_eigen(model.whitening).allFinite(),
          "the decoder has a number that is not finite");
  if (model.imputer) model.imputer->check(model.whitening.rows());
  if (model.network) {
    model.network->check();
    require(model.network->n_inputs() == n_features, "the network does not fit the features");
  }
  if (!model.signal) {
    require(std::ssize(model.log_priors) == model.network->n_outputs() &&
                as_vector(model.log_priors).allFinite(),
            "the priors do not match the classes");
    return;
  }
  const SignalModel& signal = *model.signal;
  const Index n_modes = signal.modes.rows();
  require(signal.linear.rows() == n_features && signal.linear.cols() == n_modes &&
              (!model.network || model.network->n_outputs() == n_modes) &&
              std::ssize(signal.mean) == signal.modes.cols() &&
              signal.deviations.size() == signal.mean.size() &&
              (signal.passthrough == 0 || model.centre.size() == signal.mean.size()) &&
              (model.imputer || model.centre.size() == signal.mean.size()),
          "the signal's model does not fit the decoder");
  require(as_vector(signal.mean).allFinite() && as_vector(signal.deviations).allFinite() &&
              as_eigen(signal.linear).allFinite() && as_eigen(signal.modes).allFinite() &&
              std::isfinite(signal.unit + signal.passthrough),
          "the signal's model has a number that is not finite");
}

class ProjectionDecoder final : public Decoder {
 public:
  explicit ProjectionDecoder(Model model) : model_(std::move(model)) { check_model(model_); }

  Index n_readings() const override { return model_.whitening.rows(); }
  Index n_outputs() const override {
    return model_.signal ? model_.signal->modes.cols() : model_.network->n_outputs();
  }
  bool gives_deviations() const override { return model_.signal.has_value(); }
  Index workspace_size() const override {
    return n_readings() + n_outputs() + model_.whitening.cols() +
           (model_.signal ? model_.signal->modes.rows() : 0) +
           (model_.network ? model_.network->workspace_size() : 0) +
           (model_.imputer ? model_.imputer->workspace_size() : 0);
  }

  bool decode_one(std::span<const double> readings, std::span<double> values,
                  std::span<double> deviations, std::span<double> workspace) const override {
    if (!model_.signal && all_missing(readings)) {
      std::ranges::copy(model_.log_priors, values.begin());
      softmax(values);
      return true;
    }
    const auto centred = take(workspace, n_readings());
    as_vector(centred) = as_vector(readings) - as_vector(model_.centre);
    if (!deviations.empty()) set_deviations(centred, deviations);
    if (model_.imputer && any_missing(centred)) {
      average_completions(centred, values, deviations, workspace);
      return true;
    }
    for (Index i = 0; i < n_readings(); ++i) {
      if (!std::isnan(centred[i])) continue;
      centred[i] = 0;
      if (!deviations.empty()) deviations[i] = std::hypot(deviations[i], model_.signal->unit);
    }
    answer(centred, values, workspace);
    return true;
  }

  void decode_block(const Data& readings, Index begin, Index end, Answers& answers) const override {
    Matrix centred(end - begin, n_readings());
    readings.read_block(begin, 0, centred.view(), model_.centre);
    if (any_missing(centred)) {
      Decoder::decode_block(readings, begin, end, answers);
      return;
    }
    Matrix values = model_.apply(centred);
    if (!model_.signal) softmax_rows(values.view());
    std::ranges::copy(values, &answers.values(begin, 0));
    for (Index row = begin; row < end && !answers.deviations.empty(); ++row) {
      set_deviations(centred.row(row - begin), answers.deviations.row(row));
    }
  }

  void check(const Design& design) const override {
    Decoder::check(design);
    require(design.question == (model_.signal ? Question::field : Question::label),
            "the decoder does not answer the design's question");
  }

  Record write() const override { return Record::of(model_); }

 private:
  void answer(std::span<const double> centred, std::span<double> values,
              std::span<double> workspace) const {
    const auto features = take(workspace, model_.whitening.cols());
    as_vector(features).setZero();
    add_weighted_rows(centred, model_.whitening, features);
    if (!model_.signal) {
      model_.network->apply(features, values, workspace);
      softmax(values);
      return;
    }
    const SignalModel& signal = *model_.signal;
    const auto amounts = take(workspace, signal.modes.rows());
    as_vector(amounts).setZero();
    if (model_.network) model_.network->apply(features, amounts, workspace);
    add_weighted_rows(features, signal.linear, amounts);
    as_vector(amounts) *= signal.unit;
    std::ranges::copy(signal.mean, values.begin());
    add_weighted_rows(amounts, signal.modes, values);
    if (signal.passthrough != 0) as_vector(values) += signal.passthrough * as_vector(centred);
  }

  void set_deviations(std::span<const double> centred, std::span<double> deviations) const {
    as_vector(deviations) = as_vector(model_.signal->deviations);
    if (model_.imputer) as_vector(deviations) *= model_.imputer->widening(centred);
  }

  /// The mean answer over plausible values of the dead readings, whose spread widens `deviations`.
  void average_completions(std::span<const double> centred, std::span<double> values,
                           std::span<double> deviations, std::span<double> workspace) const {
    const auto completions =
        model_.imputer->complete(centred, take(workspace, model_.imputer->workspace_size()));
    const auto one = take(workspace, n_outputs());
    auto mean = as_vector(values).array();
    auto variances = as_vector(deviations).array();
    mean.setZero();
    variances = variances.square();
    for (Index draw = 0; draw < completions.rows; ++draw) {
      answer(completions.row(draw), one, workspace);
      auto change = as_vector(one).array();
      change -= mean;
      mean += change / double(draw + 1);
      if (deviations.empty()) continue;
      variances += change.square() * double(draw) / double((draw + 1) * completions.rows);
    }
    variances = variances.sqrt();
  }

  Model model_;
};

}  // namespace

Matrix Model::apply(MatrixView<const double> centred) const {
  Matrix features(centred.rows, whitening.cols());
  multiply(centred, whitening, features);
  if (!signal) return network->apply(features);
  Matrix amounts = network ? network->apply(features) : Matrix(centred.rows, signal->modes.rows());
  multiply(features, signal->linear, amounts, 1.0, 1.0);
  Matrix values(centred.rows, signal->modes.cols());
  // A strip at a time, so that the modes are never held whole in double.
  constexpr Index strip = 512;
  for (Index first = 0; first < values.cols(); first += strip) {
    const Index width = std::min(strip, values.cols() - first);
    multiply(amounts, Matrix(signal->modes.view().block(0, first, amounts.cols(), width)),
             values.view().block(0, first, values.rows(), width), signal->unit);
  }
  as_eigen(values).rowwise() += as_vector(signal->mean).transpose();
  if (signal->passthrough != 0) as_eigen(values) += signal->passthrough * as_eigen(centred);
  return values;
}

std::shared_ptr<const Decoder> make_decoder(Model model) {
  return std::make_shared<ProjectionDecoder>(std::move(model));
}

}  // namespace fewsense::projections
