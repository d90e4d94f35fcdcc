#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "design/decoder.hpp"
#include "learning/imputer.hpp"
#include "learning/network.hpp"

namespace fewsense::projections {

/// signal = mean + unit (features linear + network(features)) modes + passthrough (readings -
/// centre).
struct SignalModel {
  std::vector<double> mean;
  double unit = 1;
  /// features x modes.
  Matrix linear;
  /// modes x columns.
  FloatMatrix modes;
  /// Not zero only where every column is read.
  double passthrough = 0;
  /// Each column's error on held-out rows.
  std::vector<double> deviations;
};

void visit_fields(SignalModel& model, auto&& visit) {
  visit("mean", model.mean);
  visit("unit", model.unit);
  visit("linear", model.linear);
  visit("modes", model.modes);
  visit("passthrough", model.passthrough);
  visit("deviations", model.deviations);
}

/// features = (readings - centre) whitening. For classes, the network turns them into scores.
struct Model {
  std::vector<double> centre;
  /// readings x features.
  Matrix whitening;
  std::optional<Network> network;
  std::optional<SignalModel> signal;
  /// A model of the readings less their centre. Where every column is read there is none, and a
  /// dead reading is taken to be at its centre.
  std::optional<Imputer> imputer;
  /// For classes. They are the answer when every reading is dead.
  std::vector<double> log_priors;

  /// The classes' scores, or the signals, from readings less their centre; on this thread.
  Matrix apply(MatrixView<const double> centred) const;
};

void visit_fields(Model& model, auto&& visit) {
  visit("centre", model.centre);
  visit("whitening", model.whitening);
  visit("network", model.network);
  visit("signal", model.signal);
  visit("imputer", model.imputer);
  visit("log_priors", model.log_priors);
}

/// Refuses a model whose parts do not fit together.
std::shared_ptr<const Decoder> make_decoder(Model model);

}  // namespace fewsense::projections
