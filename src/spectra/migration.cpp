#include "spectra/migration.hpp"

#include "design/summary_fields.hpp"
#include "spectra/drift.hpp"
#include "spectra/instrument.hpp"

namespace fewsense::spectra {
namespace {

void migrate_counts(Record& file) {
  migrate_instrument(file);
  Record decoder = file.at("decoder");
  decoder.set("exposures", std::vector<double>());
  decoder.set("effects", Matrix());
  decoder.set("n_effects", 0);
  decoder.set("drift_scale", 1.0);
  decoder.set("spreads", std::vector<double>());
}

}  // namespace

void migrate_instrument(Record& file) {
  Record decoder = file.at("decoder");
  decoder.set("instrument",
              with_defaults(decoder.at("instrument").as_options<Instrument>(), false));
}

void migrate_classifier(Record& file) {
  migrate_counts(file);
  file.at("options").set("closed_set", true);
  Record decoder = file.at("decoder");
  decoder.set("strangers", Matrix());
  decoder.set("doubts", std::vector<double>());
  decoder.set("least_support", 0.0);

  // Its references were the replicates, and the ideal spectrometer's folds relied on that.
  Record summary = file.at("summary").at("spectra");
  auto folds = summary.get<ReplicateFolds>("folds");
  if (folds.tested.empty()) return;
  folds.labels = decoder.get<std::vector<int>>("labels");
  if (folds.counts.empty()) {
    folds.counts = decoder.get<Matrix>("counts");
    folds.dark = Matrix(1, folds.counts.cols());
  }
  summary.set("folds", folds);
}

void migrate_unmixer(Record& file) {
  migrate_counts(file);
  file.at("decoder").set("extra_deviations", std::vector<double>());
}

}  // namespace fewsense::spectra
