#include "pipeline/format_1.hpp"

#include "core/eigen.hpp"
#include "core/order.hpp"
#include "core/require.hpp"
#include "pipeline/pipeline.hpp"

namespace fewsense::format_1 {
namespace {

using Numbers = std::vector<double>;

Imputer imputer_of(const Record& old) {
  return {old.get<Numbers>("mean"), old.get<Matrix>("precision")};
}

Standardiser standardiser_of(const Record& old) {
  return {old.get<Numbers>("mean"), old.get<Numbers>("scale")};
}

Numbers flattened(const Matrix& row) { return {row.begin(), row.end()}; }

/// The network's last bias held the log priors.
void add_classifier(const Record& old, Stages& stages) {
  auto network = old.get<Network>("network");
  network.check();
  stages.probabilities = {.log_priors = old.get<Numbers>("log_priors")};
  stages.probabilities->check(network.n_outputs());
  as_vector(network.layers.back().bias) -=
      as_vector(stages.probabilities->log_priors).cast<float>();
  stages.models = {{std::move(network)}};
}

/// The signal was mean + unit (features linear + network(features)) modes + passthrough (readings -
/// centre), and a dead column's deviation grew by the unit.
void add_signal(const Record& old, Stages& stages) {
  const Record signal = old.at("signal");
  const auto unit = signal.get<double>("unit");
  const auto passthrough = signal.get<double>("passthrough");
  stages.models = {{Linear::without_bias(signal.get<Matrix>("linear"))}};
  if (old.has("network")) stages.models.push_back({old.get<Network>("network")});
  Values& values =
      stages.values.emplace(Values{Matrix(signal.get<FloatMatrix>("modes").view()),
                                   signal.get<Numbers>("mean"), signal.get<Numbers>("deviations")});
  as_eigen(values.patterns) *= passthrough < 1 ? unit / (1 - passthrough) : 0;
  if (old.has("imputer")) return;
  const Index n = std::ssize(values.deviations);
  values.read = {index_range(n), Numbers(n, passthrough), values.deviations};
  for (double& deviation : values.deviations) deviation = std::hypot(deviation, unit);
}

}  // namespace

Record sensor_decoder(const Record& old) {
  const bool is_reduced = old.has("reduction");
  const Record inner = is_reduced ? old.at("inner") : old;
  Stages stages{.transforms = {{standardiser_of(is_reduced ? old : old.at("inputs"))}},
                .imputer = imputer_of(inner.at("inputs").at("imputer"))};
  if (is_reduced) {
    stages.reduction = {old.get<FloatMatrix>("reduction"), old.get<Numbers>("mode_variances"),
                        old.get<Numbers>("residual_variances")};
  }
  if (inner.has("network")) {
    add_classifier(inner, stages);
    return Record::of(stages);
  }
  const Record model = inner.at("model");
  stages.models = {{RadialBasis{model.get<Matrix>("metric"), model.get<Matrix>("centres"),
                                model.get<Matrix>("weights")}}};
  stages.values = {inner.get<Matrix>("patterns"), flattened(inner.get<Matrix>("baseline")),
                   flattened(inner.get<Matrix>("deviation")),
                   inner.get<double>("held_out_widening")};
  if (is_reduced) {
    const auto outputs = old.get<std::vector<Index>>("read_outputs");
    stages.values->read = {outputs, Numbers(outputs.size(), 1), Numbers(outputs.size())};
  }
  return Record::of(stages);
}

Record projection_decoder(const Record& old) {
  const auto centre = old.get<Numbers>("centre");
  auto whitening = old.get<Matrix>("whitening");
  Stages stages{.transforms = {{Standardiser{centre, Numbers(centre.size(), 1)}}}};
  if (old.has("imputer")) {
    stages.imputer = imputer_of(old.at("imputer"));
    stages.features = {{Linear::without_bias(std::move(whitening))}};
  } else {
    // It read every column, and kept nothing from which to complete a dead one but its mean.
    stages.reduction = {FloatMatrix(whitening.view()), {}, Numbers(centre.size())};
  }
  (old.has("signal") ? add_signal : add_classifier)(old, stages);
  return Record::of(stages);
}

Record count_decoder(const Record& old) {
  Imputer imputer = imputer_of(old.at("network").at("imputer"));
  const Index size = imputer.n_inputs();
  return Record::of(Stages{
      .transforms = {{LogCounts{size}}},
      .imputer = std::move(imputer),
      .features = {{CountShares{size, old.get<double>("least_total"), old.get<double>("most_total"),
                                old.get<double>("calibration_exponent")}}},
      .models = {{old.get<Network>("network")}},
      .probabilities = {{old.get<double>("calibration_factor"), old.get<Numbers>("log_priors")}}});
}

}  // namespace fewsense::format_1
